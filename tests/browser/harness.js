// Servers on loopback, and pages that fail a test if they log an error or reach elsewhere.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export const launch = () => chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});

// The stores' zone is one where it is now just past noon, so that no test meets midnight.
const HOURS_EAST = 12 - new Date().getUTCHours();
export const ZONE = ["--zone", `Etc/GMT${HOURS_EAST > 0 ? "-" : "+"}${Math.abs(HOURS_EAST)}`];
export const day = (daysAgo) => new Date(Date.now() + (HOURS_EAST - 24 * daysAgo) * 3_600_000).toISOString().slice(0, 10);

export const PHONE = { viewport: { width: 360, height: 740 } };

export const put = (topic, messages, ts, broker) => ({ op: "put", topic, messages, ts, broker });
export const lag = (key, value, ts) => ({ op: "gauge", stat: "GROUP_LAG", key, value, ts });
export const number = (text) => Number(text.replace(/[,≥≈]/g, ""));

/** Starts `brokerstats serve` on a new file. `logs` holds the text of a stats.log for each broker, to import first, and `config` that of a configuration. */
export async function serve(flags, { token, logs = {}, config } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "brokerstats-browser-"));
  const file = join(folder, "stats.redb");
  for (const [broker, text] of Object.entries(logs)) {
    const log = join(folder, `${broker}.log`);
    writeFileSync(log, text);
    execFileSync(process.env.BROKERSTATS, ["import", log, "--db", file, "--broker", broker, "--cluster", "DefaultCluster", "--log-zone", ZONE[1], ...ZONE], { env: {}, stdio: "pipe" });
  }
  const configFile = join(folder, "brokerstats.toml");
  if (config) writeFileSync(configFile, config);
  const child = spawn(process.env.BROKERSTATS, ["serve", "--db", file, "--listen", "127.0.0.1:0", ...(config ? ["--config", configFile] : []), ...flags], {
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
    file,
    text: async (route) => (await send(route)).text(),
    json: async (route) => (await send(route)).json(),
    post: (events) => send("events", { method: "POST", body: JSON.stringify(events) }),
    run: (...words) => execFileSync(process.env.BROKERSTATS, [...words, "--db", file], { env: {}, stdio: "pipe" }),
    async stop() {
      child.kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A loopback address that refuses connections. It is the client's end of an idle connection, so no other test's server is given it. */
export async function deadAddress() {
  const host = "127.0.0.1";
  const server = net.createServer((socket) => socket.unref()).unref();
  await once(server.listen(0, host), "listening");
  const client = net.connect({ host, port: server.address().port, localAddress: host });
  await once(client, "connect");
  return `${host}:${client.unref().localPort}`;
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

/**
 * Opens `url` far from any store's zone. `expected` matches the console errors that the test provokes.
 * The page's clock stands still unless the test moves it, so a slow machine causes no refresh and no time-out.
 */
export async function open(browser, test, url, { expected, ...options } = {}) {
  const context = await browser.newContext({ timezoneId: "America/Los_Angeles", locale: "en-US", viewport: { width: 1280, height: 900 }, ...options });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && !expected?.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(`asked ${request.url()}`));
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(Date.now());
  await page.goto(url);
  await settled(page);
  return page;
}

/** Moves the page's clock on until it has refreshed. */
export async function refreshed(page) {
  await settled(page);
  await Promise.all([page.waitForRequest(/api\/v1\/info/), page.clock.fastForward(10_000)]);
  await settled(page);
}

/** Goes to another address of the same server as a link does, which is quicker than loading the page again. */
export async function visit(page, query) {
  await page.evaluate((url) => {
    history.pushState(null, "", url);
    dispatchEvent(new PopStateEvent("popstate"));
  }, `?${query}`);
  await settled(page);
}

/** Clicks the first link of that name within `selector`. */
export async function follow(page, name, selector = "body") {
  await page.locator(selector).getByRole("link", { name, exact: true }).first().click();
  await settled(page);
}

/** Types into the field that has the focus, and then pauses. */
export async function type(page, text) {
  await page.keyboard.type(text);
  await page.clock.runFor(200);
  await settled(page);
}

/** The visible text of each cell of the tables within `selector`. */
export const rows = (page, selector) =>
  page.locator(`${selector} tbody tr`).evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.innerText.trim())));

export const names = async (page, selector) => (await rows(page, selector)).map(([name]) => name);

export const text = (page, selector) => page.locator(selector).innerText();

/** Lets `change` alter each of a route's real answers, for what only a collector or a failing disk would bring. */
export const amend = (page, route, change) =>
  page.route(new RegExp(`/${route}(\\?|$)`), async (request) => {
    const json = await (await request.fetch()).json();
    change(json);
    await request.fulfill({ json });
  });

/** Presses a CSV button, and returns the file's name and text. */
export async function downloaded(page, selector) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.locator(`${selector} [data-download]`).first().click()]);
  return { name: download.suggestedFilename(), csv: readFileSync(await download.path(), "utf8") };
}

/** Fails if the page or a table scrolls sideways, or if a number is broken across lines. */
export async function assertFits(page) {
  const faults = await page.evaluate(() => {
    const found = [document.documentElement, ...document.querySelectorAll(".scroller, .card")]
      .filter((it) => it.scrollWidth > it.clientWidth).map((it) => `too wide: ${it.innerText.slice(0, 60)}`);
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const { 0: figure, index } of texts.currentNode.data.matchAll(/\d{1,3}(,\d{3})+/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, index);
        range.setEnd(texts.currentNode, index + figure.length);
        if (range.getClientRects().length > 1) found.push(`broken: ${figure}`);
      }
    }
    return found;
  });
  assert.deepEqual(faults, [], page.url());
}
