// Servers on loopback, and pages that fail a test if they log an error or reach elsewhere.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import http from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const launch = () => chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});

/** Starts `brokerstats serve` on a new file. */
export async function serve(flags, token) {
  const folder = mkdtempSync(join(tmpdir(), "brokerstats-browser-"));
  const child = spawn(process.env.BROKERSTATS, ["serve", "--db", join(folder, "stats.redb"), "--listen", "127.0.0.1:0", ...flags], {
    env: token ? { BROKERSTATS_TOKEN: token } : {},
  });
  const exited = once(child, "exit");
  let complaints = "";
  child.stderr.on("data", (text) => (complaints += text));
  let url;
  for await (const line of createInterface(child.stdout)) {
    if ((url = line.match(/^listening on (\S+)/)?.[1])) break;
  }
  assert.ok(url, `the server did not start: ${complaints}`);
  const send = async (route, request) => {
    const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch(`${url}/api/v1/${route}`, { ...request, headers });
    assert.equal(response.status, 200, await response.clone().text());
    return response;
  };
  return {
    url,
    text: async (route) => (await send(route)).text(),
    json: async (route) => (await send(route)).json(),
    post: (events) => send("events", { method: "POST", body: JSON.stringify(events) }),
    async stop() {
      child.kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A reverse proxy that strips `prefix`, and knows nothing outside it. */
export async function mount(target, prefix) {
  const proxy = http.createServer((request, response) => {
    if (!request.url.startsWith(prefix)) return response.writeHead(404).end();
    const path = request.url.slice(prefix.length).replace(/^\/?/, "/");
    http.get(target + path, { headers: request.headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)))
      .on("error", () => response.writeHead(502).end());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${proxy.address().port}${prefix}`, stop: () => proxy.close().closeAllConnections() };
}

/** Waits until no request is under way. */
export const settled = (page) => page.locator("main[aria-busy=false]").waitFor({ state: "attached" });

/** Opens `url` far from any store's zone. `expected` matches the console errors that the test provokes. */
export async function open(browser, test, url, { expected, ...options } = {}) {
  const context = await browser.newContext({ timezoneId: "America/Los_Angeles", viewport: { width: 1280, height: 900 }, ...options });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && !expected?.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(`asked ${request.url()}`));
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.clock.install();
  await page.goto(url);
  await settled(page);
  return page;
}

/** Moves the page's clock on until it has refreshed. */
export async function refreshed(page) {
  await settled(page);
  await Promise.all([page.waitForRequest(/api\/v1\/info/), page.clock.fastForward("10:00")]);
  await settled(page);
}
