// Alerts, problems and receivers, with a server whose own rules fire.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { PHONE, ZONE, amend, assertFits, day, deadAddress, follow, lag, launch, open, put, refreshed, rows, serve, settled, text, type, visit } from "./harness.js";

const MARKUP = `<img src=x onerror=alert(1)>"'&amp;`;
const MANY = Array.from({ length: 55 }, (_, index) => `many-${String(index).padStart(2, "0")}`);
/** Those of the many, of two groups, of one that is made of markup, and of a key that names nothing. */
const FIRING = MANY.length + 4;

const config = (receiver) => `
[teams.payments]
groups = ["billing"]

[[rules]]
name = "long_lag"
stat = "GROUP_LAG"
above = 1000
severity = "critical"

[[rules]]
name = "deep_pool"
stat = "POOL"
above = 10

[[receivers]]
name = "on_call"
kind = "webhook"
url = "http://${receiver}/hook"
`;

let browser, shop;

before(async () => {
  [browser, shop] = await Promise.all([launch(), serve(ZONE, { config: config(await deadAddress()) })]);
  const pool = (key) => ({ op: "gauge", stat: "POOL", key, value: 11 });
  await shop.post([
    put("orders", 5), put("quiet", 5), { op: "get", topic: "orders", group: "billing", messages: 1 },
    lag("orders@billing", 5_000), lag("orders@mailer", 2_000), lag(`${MARKUP}@${MARKUP}`, 3_000), pool("workers"), ...MANY.map(pool),
    lag("orders@night", 9_000, `${day(0)} 03:00`), lag("orders@night", 0, `${day(0)} 03:01`),
  ]);
  shop.run("silence", "mailer", "--for", "2h");
  while ((await shop.json("alerts")).total < FIRING) await sleep(100);
});
after(() => Promise.all([browser?.close(), shop?.stop()]));

const subjects = (page, section) => page.locator(`${section} .alert-title > :first-child`).allInnerTexts();

test("firing alerts come first, with their severity, team and silence, and lead to their subject", async (t) => {
  const page = await open(browser, t, `${shop.url}/?page=alerts`);
  assert.equal(await text(page, "#tabs [aria-current]"), "Alerts");
  assert.deepEqual(await page.locator("section:visible").evaluateAll((all) => all.map(({ id }) => id)), ["firing", "silences", "past"]);
  const listed = await rows(page, "#firing");
  assert.deepEqual(listed.slice(0, 4).map((row) => row[1]), ["Critical", "Critical", "Critical", "Warning"]);
  const [billing, mailer] = ["billing", "mailer"].map((group) => listed.find(([name]) => name.startsWith(`orders@${group}`)));
  assert.match(billing.join("|"), /^orders@billing\s+long_lag\s+long_lag: .* is 5,000, above 1,000\.\|Critical\|payments\|\d+ \w+, 1[23]:\d\d$/);
  assert.match(mailer[0], /silenced until \d+ \w+, 1[45]:\d\d/);
  assert.deepEqual((await rows(page, "#silences")).map(([pattern]) => pattern), ["mailer"]);
  assert.equal((await rows(page, "#past"))[0].at(-1), "still firing");
  await follow(page, "orders@billing", "#firing");
  assert.equal(page.url(), `${shop.url}/?page=group&name=billing`);
});

test("each list pages by itself, and both are narrowed by text and by team", async (t) => {
  const page = await open(browser, t, `${shop.url}/?page=alerts`);
  const places = () => page.locator(".pager span").allInnerTexts();
  await follow(page, "Next →", "#firing");
  assert.deepEqual(await places(), [`21–40 of ${FIRING}`, `1–50 of ${FIRING}`]);
  await follow(page, "Next →", "#past");
  assert.deepEqual(await places(), [`21–40 of ${FIRING}`, `51–${FIRING} of ${FIRING}`]);
  await page.keyboard.press("/");
  await type(page, "WORK");
  assert.deepEqual(await subjects(page, "main"), ["workers", "workers"]);
  assert.equal(await page.locator(".alert-title a").count(), 0);
  await visit(page, "page=alerts");
  await follow(page, "payments", "#firing");
  assert.deepEqual(await subjects(page, "main"), ["orders@billing", "orders@billing"]);
  await visit(page, `page=alerts&from=${day(2)}&to=${day(2)}`);
  assert.match(await text(page, "#past"), /No alert fired in this range/);
  assert.equal((await subjects(page, "#firing")).length, 20);
});

test("a replay runs once on request, and no refresh, language or filter repeats it", async (t) => {
  const page = await open(browser, t, `${shop.url}/?page=alerts&from=${day(0)}T02:00&to=${day(0)}T04:00`);
  let replays = 0;
  page.on("request", (request) => request.url().includes("replay") && replays++);
  await refreshed(page);
  assert.deepEqual([replays, await subjects(page, "#past")], [0, []]);
  await follow(page, "Replay today's rules");
  const [night] = await rows(page, "#past");
  assert.match(night.join("|"), /^orders@night.*9,000.*\|Critical\|\d+ \w+, 03:01\|\d+ \w+, 03:0\d$/s);
  await refreshed(page);
  await page.click("#language");
  await settled(page);
  assert.match(await text(page, "#past"), /回放不发送通知.*orders@night 的 GROUP_LAG 为 9,000/s);
  await page.focus("#search");
  await type(page, "night");
  assert.deepEqual([replays, await subjects(page, "#past")], [1, []]);
});

test("a long replay is paged without asking again, and one that is refused is not tried at each refresh", async (t) => {
  const page = await open(browser, t, `${shop.url}/?page=alerts&from=${day(0)}T02:00&to=${day(0)}T04:00`, { expected: /status of 400/ });
  let replays = 0;
  page.on("request", (request) => request.url().includes("replay") && replays++);
  await amend(page, "alerts", (list) => list.replay && Object.assign(list, { total: 1_200, alerts: MANY.map((subject) => ({ ...list.alerts[0], subject })) }));
  await follow(page, "Replay today's rules");
  await follow(page, "Next →", "#past");
  assert.deepEqual([replays, await subjects(page, "#past")], [1, MANY.slice(50)]);
  assert.match(await text(page, "#past"), /the first 55 of 1,200/);

  await page.unrouteAll();
  await visit(page, "page=alerts&range=quarter&replay=true");
  await refreshed(page);
  assert.match(await page.textContent("#past .failure"), /at most 35 days/);
  assert.deepEqual([replays, (await subjects(page, "#firing")).length], [2, 20]);
});

test("names stay text, and the page fits a phone in both languages", async (t) => {
  for (const [locale, sentence] of [["en-US", /is 3,000, above 1,000.*silenced until/s], ["zh-CN", /为 3,000，高于 1,000.*静默至/s]]) {
    const page = await open(browser, t, `${shop.url}/?page=alerts&q=long_lag`, { ...PHONE, locale });
    assert.ok((await subjects(page, "#firing")).includes(`${MARKUP}@${MARKUP}`));
    assert.match(await text(page, "#firing"), sentence);
    assert.match(await text(page, "#firing"), /payments/);
    assert.equal(await page.locator("img, .failure:visible").count(), 0);
    await assertFits(page);
  }
});

test("every kind of problem has a label, a link and the server's sentence in each language", async (t) => {
  const group = "?page=group&name=billing";
  const kinds = [
    ...["offline", "stalled", "falling_behind", "expiring", "lost"].map((kind) => [kind, "orders@billing", group]),
    ...["degraded", "blind", "broker_down", "restarting"].map((kind) => [kind, "broker-a", "?page=brokers"]),
    ...["topic_silent", "topic_unusual"].map((kind) => [kind, "orders", "?page=topic&name=orders"]),
    ["dead_letters", "billing", group], ["disk", "broker-a", "?page=capacity"], ["threshold", "any@key", "?page=alerts"], ["unknown_stat", "a rule", "?page=alerts"],
  ];
  const page = await open(browser, t, shop.url);
  await amend(page, "status", (status) => {
    status.problems = kinds.map(([kind, subject]) => ({ ...status.problems[0], kind, subject, message: `About ${kind}.`, message_zh: `关于 ${kind}。` }));
  });
  await refreshed(page);
  const links = () => page.locator("#problems li a").evaluateAll((all) => all.map((it) => [it.textContent, it.getAttribute("href")]));
  const labels = async (pattern) => new Set((await page.locator("#problems .chip").allInnerTexts()).filter((it) => pattern.test(it))).size;
  assert.deepEqual([await links(), await labels(/^[a-z ]+$/)], [kinds.map(([kind, , href]) => [`About ${kind}.`, href]), kinds.length]);
  await page.click("#language");
  await settled(page);
  assert.deepEqual([await links(), await labels(/\p{Script=Han}/u)], [kinds.map(([kind, , href]) => [`关于 ${kind}。`, href]), kinds.length]);
});

test("every link that a notification has opens its page", async (t) => {
  const page = await open(browser, t, shop.url);
  const cluster = "cluster=DefaultCluster";
  const titles = [
    [`page=group&name=billing&${cluster}`, "billing"], [`page=topic&name=orders&${cluster}`, "orders"], [`page=capacity&${cluster}`, "Capacity"],
    [`page=brokers&${cluster}`, "Brokers"], [`page=alerts&${cluster}`, "Alerts"], ["page=overview", "Overview"],
  ];
  for (const [query, title] of titles) {
    await page.goto(`${shop.url}/?${query}`);
    await settled(page);
    assert.deepEqual([await page.textContent("h1"), await page.locator(".failure:visible").count()], [title, 0]);
  }
  assert.deepEqual([await text(page, "#tabs [aria-current]"), await page.locator("#problems").isVisible()], ["Overview", true]);
});

test("an alert is marked on the charts of its own group and topic", async (t) => {
  const page = await open(browser, t, `${shop.url}/?page=group&name=billing&range=hour`);
  assert.match(await text(page, "#timeline"), /alert\s*Firing: long_lag.*orders@billing/);
  assert.doesNotMatch(await text(page, "#timeline"), /orders@mailer/);
  await page.locator("#chart-lag path.entry").last().hover({ force: true });
  assert.match(await page.textContent("#chart-lag .readout"), /Firing: long_lag/);
  await visit(page, "page=topic&name=orders&range=hour");
  assert.match(await text(page, "#timeline"), /orders@mailer/);
  await visit(page, "page=topic&name=quiet&range=hour");
  assert.doesNotMatch(await text(page, "#timeline"), /Firing/);
});

test("an alert is marked in a minute that has no figure yet, and that minute is no gap", async (t) => {
  const { at } = (await shop.json("timeline?group=billing&kind=alert")).entries[0];
  // The minute of the alert has no reading and no steady rate, or else its source has not reported it.
  for (const caveat of [undefined, "pending"]) {
    const page = await open(browser, t, `${shop.url}/?page=alerts`);
    await amend(page, "info", (info) => (info.now = `${at.slice(0, 17)}01${at.slice(-6)}`));
    await amend(page, "history", (history) => {
      history.points = history.points.filter(({ start }) => Date.parse(start) <= Date.parse(at));
      for (const point of history.points) Object.assign(point, { peak: 0, caveat: undefined });
      if (history.points.length > 0) Object.assign(history.points.at(-1), { peak: null, caveat });
    });
    await refreshed(page);
    await visit(page, "page=group&name=billing&range=hour");
    for (const chart of ["#chart-lag", "#chart-get"]) {
      await page.locator(chart).focus();
      assert.match(await page.textContent(`${chart} .readout`), /not reported yet.*Firing: long_lag/);
      assert.equal(await page.locator(`${chart} rect.unobserved, ${chart} circle`).count(), 0);
    }
  }
});

test("the timeline has alerts and silences in Chinese, and is narrowed by kind", async (t) => {
  const page = await open(browser, t, `${shop.url}/?range=hour`, { locale: "zh-CN" });
  const entries = await page.textContent("#timeline .entries");
  assert.match(entries, /告警触发：long_lag：orders@billing 的 GROUP_LAG 为 5,000/);
  assert.match(entries, /已静默 mailer，时长 2 小时/);
  assert.doesNotMatch(entries, /Firing|Silenced|above/);
  await page.selectOption("#kind", "restart");
  await settled(page);
  assert.equal(await page.locator("#timeline li").count(), 0);
});

test("alerts are sorted by the server", async (t) => {
  const page = await open(browser, t, `${shop.url}/?page=alerts`);
  await follow(page, "Alert", "#firing thead");
  assert.deepEqual((await subjects(page, "#firing")).slice(1), MANY.slice(0, 19));
  await follow(page, "Next →", "#past");
  assert.deepEqual((await subjects(page, "#past")).slice(-3), ["orders@billing", "orders@mailer", "workers"]);
});

test("a receiver that fails shows with the store's health, under its own name", async (t) => {
  let receiver;
  while (!([receiver] = (await (await fetch(`${shop.url}/health`)).json()).receivers)[0].error) await sleep(100);
  const page = await open(browser, t, `${shop.url}/?page=brokers`, PHONE);
  assert.deepEqual(await page.locator("#store .note").allInnerTexts(), [`alert receiver on_call: ${receiver.error}`]);
  assert.match(await text(page, "#store .facts"), new RegExp(`Receiver on_call: alerts waiting\\s+${FIRING - 1}\\s+Receiver on_call: error`));
  await assertFits(page);
});
