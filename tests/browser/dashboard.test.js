import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, test } from "node:test";
import { launch, mount, open, refreshed, serve, settled } from "./harness.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const TOKEN = "a-token-for-tests";
// The stores' zone is one where it is now just past noon, so that no test meets midnight.
const HOURS_EAST = 12 - new Date().getUTCHours();
const ZONE = ["--zone", `Etc/GMT${HOURS_EAST > 0 ? "-" : "+"}${Math.abs(HOURS_EAST)}`];
const day = (daysAgo) => new Date(Date.now() + (HOURS_EAST - 24 * daysAgo) * 3_600_000).toISOString().slice(0, 10);
const put = (topic, messages, ts, broker) => ({ op: "put", topic, messages, ts, broker });
const number = (text) => Number(text.replaceAll(",", ""));
const rows = (page, title) =>
  page.locator("#keys .card", { has: page.getByRole("heading", { name: title }) }).locator("tbody tr")
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));

let browser, demo, shop;

before(async () => {
  [browser, demo, shop] = await Promise.all([launch(), serve(["--demo", ...ZONE]), serve(ZONE)]);
  await shop.post([
    put("orders", 1_000, `${day(1)} 03:00`), put("audit", 200, `${day(1)} 03:00`), put("orders", 81, `${day(1)} 23:00`),
    put("orders", 550, `${day(0)} 03:00`), put("audit", 300, `${day(0)} 03:00`), put(MARKUP, 50, `${day(0)} 03:00`, "broker-b"),
    { op: "get", topic: "orders", group: "billing", messages: 77, ts: `${day(0)} 03:00` },
    { op: "gauge", stat: "GROUP_LAG", key: "orders@billing", value: 473 },
  ]);
});
after(() => Promise.all([browser?.close(), demo?.stop(), shop?.stop()]));

test("today's figures are the API's, and are compared with the same time yesterday", async (t) => {
  const page = await open(browser, t, shop.url);
  const { put, get } = await shop.json("baselines");
  assert.deepEqual((await page.locator("#today .figure").allTextContents()).map(number), [put.today, get.today]);
  assert.deepEqual((await page.locator("#today .put dd").allTextContents()).map(number), [1_200, put.yesterday]);
  assert.equal(await page.locator("#today .put .fall").textContent(), "−25.0%");
  assert.deepEqual(await rows(page, "Lag"), [["orders@billing", "473"]]);
  assert.match(await page.locator("#clock").textContent(), / 1[23]:\d\d:\d\d Etc/);
  assert.equal(await page.locator("#simulated").isVisible(), false);

  await page.selectOption("#broker", { label: "broker-b" });
  await settled(page);
  assert.equal(await page.locator("#today .put .figure").textContent(), "50");
});

test("keys are ranked by size, rise and fall", async (t) => {
  const page = await open(browser, t, `${shop.url}/?from=${day(0)}T00:00&to=${day(0)}T06:00`);
  assert.deepEqual(await rows(page, "Topics"), [["orders", "550", "−45.0%"], ["audit", "300", "+50.0%"], [MARKUP, "50", "from 0"]]);
  await page.getByRole("link", { name: "Rising" }).click();
  await settled(page);
  assert.deepEqual(await rows(page, "Topics"), [["audit", "+100", "+50.0%"], [MARKUP, "+50", "from 0"]]);
  await page.getByRole("link", { name: "Falling" }).click();
  await settled(page);
  assert.deepEqual(await rows(page, "Topics"), [["orders", "−450", "−45.0%"]]);
});

test("unobserved time is a gap, estimated time is hatched, and the day before is overlaid", async (t) => {
  // The demo did not observe 14:00 to 16:00 three days ago, and estimated a morning before that.
  const page = await open(browser, t, `${demo.url}/?from=${day(3)}T12:00&to=${day(3)}T18:00`);
  assert.equal(await page.locator("#simulated").isVisible(), true);
  const chart = page.locator("#chart-put");
  const strokes = async (name) => (await chart.locator(`path.${name}`).getAttribute("d")).split("M").length - 1;
  assert.deepEqual([await strokes("line"), await strokes("before")], [2, 1]);
  await chart.locator("rect.unobserved").hover({ force: true });
  assert.match(await chart.locator(".readout").textContent(), /1[45]:\d\dMessages–Rate–Day before[\d.K]+\/sNot observed/);
  assert.match(await page.locator("#runtime").textContent(), /brokerVersionDescsimulated/);

  await page.fill("#from", `${day(5)}T06:00`);
  await page.fill("#to", `${day(5)}T15:00`);
  await page.getByRole("button", { name: "Apply" }).click();
  await settled(page);
  const [band, line] = await chart.locator("rect.estimated, path.line").evaluateAll((all) => all.map((shape) => shape.getBBox().width));
  assert.equal((band / line).toFixed(2), "0.33");
  assert.equal(await chart.locator("rect.estimated").getAttribute("fill"), "url(#chart-put-hatch)");

  // The demo began eight days ago, so last week is no basis for a change.
  await page.getByRole("link", { name: "Week" }).click();
  await settled(page);
  assert.equal((await rows(page, "Topics"))[0][2], "–");
});

test("gets that a covered day's source cannot supply are unknown, not zero", async (t) => {
  const page = await open(browser, t, demo.url);
  await page.route(/history.stat=BROKER_GET|top.stat=GROUP_GET/, async (route) => {
    const json = await (await route.fetch()).json();
    for (const figure of json.compared ? [json.compared] : [json, json.total, ...json.points]) Object.assign(figure, { sum: null, caveat: "unknown" });
    await route.fulfill({ json });
  });
  await refreshed(page);
  assert.equal(await page.locator("#today .get dd").first().textContent(), "–");
  assert.equal(await page.locator("#chart-get path.line").getAttribute("d"), "");
  assert.equal((await rows(page, "Groups"))[0][2], "–");
  assert.match((await rows(page, "Topics"))[0][2], /%$/);
});

test("the keyboard searches, opens a series, reads its chart and goes back", async (t) => {
  const page = await open(browser, t, `${shop.url}/?from=${day(0)}T02:59&to=${day(0)}T04:00`);
  await page.keyboard.press("/");
  await page.keyboard.type("RDER");
  await page.waitForURL(/q=RDER/);
  await settled(page);
  assert.deepEqual((await rows(page, "Topics")).map((row) => row.slice(0, 2)), [["orders", "1,631"]]);
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await settled(page);
  assert.equal(await page.locator("#series h1").textContent(), "orders");
  const windows = await shop.json("windows?stat=TOPIC_PUT_NUMS&key=orders");
  const shown = (window) => (window.caveat === "unknown" ? NaN : window.sum);
  assert.deepEqual((await page.locator("#series .figure").allTextContents()).map(number), ["minute", "hour", "day", "total"].map((name) => shown(windows[name])));

  await page.focus("#chart-single");
  for (const key of ["Home", "ArrowRight"]) await page.keyboard.press(key);
  assert.match(await page.locator(".readout").textContent(), /03:00Messages550Rate9.17\/sDay before16.7\/s/);

  await page.goBack();
  await page.reload();
  await settled(page);
  assert.deepEqual([await page.inputValue("#search"), await page.inputValue("#from")], ["RDER", `${day(0)}T02:59`]);
  assert.deepEqual((await rows(page, "Groups")).map(([key]) => key), ["orders@billing"]);
});

test("a key that looks like markup stays text, and nothing scrolls sideways on a phone", async (t) => {
  const phone = { viewport: { width: 360, height: 740 } };
  const check = async (page) => {
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    assert.equal(await page.locator("img").count(), 0);
  };
  const page = await open(browser, t, shop.url, phone);
  await check(page);
  await page.getByRole("link", { name: MARKUP }).click();
  await settled(page);
  assert.equal(await page.locator("#series h1").textContent(), MARKUP);
  await check(page);
  await check(await open(browser, t, `${demo.url}/?from=${day(3)}T12:00&to=${day(3)}T18:00`, phone));
});

test("an empty store fills in by itself, keeps focus and text, and tells when the server is gone", async (t) => {
  const server = await serve(ZONE);
  t.after(server.stop);
  const page = await open(browser, t, server.url, { expected: /ERR_CONNECTION/ });
  assert.equal(await page.locator("#welcome").isVisible(), true);
  await server.post([put("first", 5), put("second", 2)]);
  await refreshed(page);
  assert.equal(await page.locator("#welcome").isVisible(), false);

  await page.getByRole("button", { name: "Custom" }).click();
  await page.fill("#from", "2026-01-02T03:04");
  await page.getByRole("link", { name: "second" }).focus();
  await page.hover("#chart-put");
  await server.post([put("second", 10)]);
  await refreshed(page);
  assert.equal(await page.locator("#today .put .figure").textContent(), "17");
  assert.equal(await page.locator(":focus").textContent(), "second");
  assert.equal(await page.inputValue("#from"), "2026-01-02T03:04");
  assert.equal(await page.locator("#chart-put .readout").isVisible(), true);

  await server.stop();
  await refreshed(page);
  assert.match(await page.locator("#outage").textContent(), /cannot be reached\. The figures below are from/);
});

test("under a prefix and behind a token, the page loads and its CSV is the API's", async (t) => {
  const server = await serve(ZONE, TOKEN);
  const proxy = await mount(server.url, "/ops/stats");
  t.after(() => Promise.all([proxy.stop(), server.stop()]));
  await server.post([put("orders", 42, `${day(0)} 03:00`)]);
  const query = `?stat=TOPIC_PUT_NUMS&key=orders&from=${day(0)}T02:00&to=${day(0)}T04:00`;
  const page = await open(browser, t, proxy.url + query, { expected: /status of 401/ });
  const enter = async (token) => {
    await page.keyboard.type(`${token}\n`);
    await settled(page);
  };
  await enter("wrong");
  assert.match(await page.locator("#refusal").textContent(), /refused/);
  await enter(TOKEN);
  assert.equal(page.url(), `${proxy.url}/${query}`);
  await page.reload();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Download CSV" }).click()]);
  assert.equal(await readFile(await download.path(), "utf8"), await server.text(`history${query}&format=csv`));
  await page.getByRole("button", { name: "Forget token" }).click();
  await page.locator("#token").waitFor();
});

test("a mistyped key, a failing node and a degraded store each say what is wrong", async (t) => {
  const page = await open(browser, t, `${shop.url}/?stat=TOPIC_PUT_NUMS&key=ordres`, { expected: /status of (404|503)/ });
  assert.match(await page.locator("#traffic > .problem").textContent(), /ordres.*orders/);

  const { brokers } = await shop.json("brokers");
  brokers[0].nodes = [{ broker_id: 0, address: "a:10911", role: "master", version: null, last_poll: null, restarts: 2, state: "unreachable", reason: "no answer in 3 s" }];
  await page.route("**/api/v1/brokers*", (route) => route.fulfill({ json: { brokers } }));
  await page.getByRole("link", { name: "Overview" }).click();
  await settled(page);
  assert.match(await page.locator("#health tbody tr").first().textContent(), /no answer in 3 s.*unreachable/);

  await page.route("**/health", (route) => route.fulfill({ status: 503, json: { status: "degraded", cause: "the disk is full", notes: [], blind: [] } }));
  await refreshed(page);
  assert.equal(await page.locator("#outage").textContent(), "The store is degraded: the disk is full");
});

test("the header names a name server that does not answer, as /health does", async (t) => {
  // A port on which a server of this test listened a moment ago.
  const gone = await serve(ZONE);
  const address = new URL(gone.url).host;
  await gone.stop();
  const server = await serve(["--collect", address, ...ZONE]);
  t.after(server.stop);
  const isBlind = async () => (await (await fetch(`${server.url}/health`)).json()).blind_sources > 0;
  while (!(await isBlind())) await new Promise((resolve) => setTimeout(resolve, 20));
  const page = await open(browser, t, server.url, { viewport: { width: 360, height: 740 } });
  assert.equal(await page.locator("#verdict .bad").textContent(), `No brokers from ${address}`);
  assert.match(await page.locator("#outage").textContent(), /no name server answers/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

test("a broker that is polled every ten minutes is not silent between polls, and its lag shows", async (t) => {
  const server = await serve(ZONE);
  t.after(server.stop);
  await server.post([{ op: "gauge", stat: "GROUP_LAG", key: "orders@billing", value: 9, ts: "-9m" }]);
  const page = await open(browser, t, server.url);
  const { brokers } = await server.json("brokers");
  const last_poll = new Date(Date.now() - 540_000).toISOString();
  const nodes = [{ broker_id: 0, address: "a:10911", role: "master", version: null, last_poll, restarts: 0, state: "ok", reason: null }];
  await page.route("**/api/v1/brokers*", (route) => route.fulfill({ json: { brokers: [{ ...brokers[0], reporting: true, poll_seconds: 600, nodes }] } }));
  await refreshed(page);
  assert.deepEqual(await rows(page, "Lag"), [["orders@billing", "9"]]);
  assert.equal(await page.locator("#health tbody .status").textContent(), "observed");
  assert.equal(await page.locator("#verdict").textContent(), "Healthy");
});
