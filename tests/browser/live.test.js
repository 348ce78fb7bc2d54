// A short live drill through `simdrill proxy`, in front of a service that this file starts.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { sandbox } from "./suite.js";

const drill = (admin) => `
version = 1
id = "beside"
duration = "4s"
baseline = "4s"
snapshot_every = "2s"
operator = "A"
observer = "B"
traffic = { entry = "web", rate = 50, tenants = { test = "100%" }, test_tenants = ["test"] }
service.web = { workers = 64, time = "20ms" }
inject = { target = "web", fault = "delay:200", ratio = "50%", tenant = "test" }
hypothesis = [{ id = "fast", of = "web", that = "p99 < 100ms" }]
guard = [{ of = "web", when = "errors > 50%", min_samples = 10 }]
kill_switch = { file = "stop" }
rollback = { action = "stop", within = "20s", p99_within = 10, errors_within = "20%" }
live = { admin = "http://${admin}" }
`;

test("the report of a live drill has the rehearsal's figures beside its own", async (context) => {
  const service = createServer((_, response) => setTimeout(() => response.end(), 20)).listen(0, "127.0.0.1");
  context.after(() => service.close());
  await once(service, "listening");
  const proxy = sandbox.start(
    ...["proxy", "--json", "--service", "web", "--tenant", "test", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"],
    ...["--upstream", `http://127.0.0.1:${service.address().port}`],
  );
  context.after(() => proxy.kill());
  const { listen, admin } = JSON.parse(await once(proxy.stdout, "data"));
  const call = () => fetch(`http://${listen}/`, { headers: { "x-tenant": "test" } }).then((reply) => reply.text());
  await call();
  // The last calls lose their proxy when the test ends.
  const traffic = setInterval(() => call().catch(() => {}), 20);
  context.after(() => clearInterval(traffic));

  sandbox.write("drill.toml", drill(admin));
  await once(sandbox.start("drill", "drill.toml", "--live", "--html", "live.html"), "exit");
  clearInterval(traffic);
  sandbox.run(1, "drill", "drill.toml", "--html", "rehearsal.html");

  const [live, rehearsal] = [await sandbox.open("live.html"), await sandbox.open("rehearsal.html")];
  assert.match(await live.innerText("header"), /live drill/);
  const evidence = await rehearsal.innerText(".finding > :last-child");
  assert.equal(await live.innerText(".finding .rehearsal"), `Rehearsal: refuted, ${evidence}`);
  const latencies = (page, curve) => page.locator("figure").first().locator(`${curve} title`).allTextContents();
  const rehearsed = (await latencies(live, ".curve.rehearsed")).map((text) => text.replace(", rehearsal", ""));
  assert.ok(rehearsed.length >= 4 && (await latencies(live, ".curve:not(.rehearsed)")).length > 0);
  assert.deepEqual(rehearsed.slice(0, 4), (await latencies(rehearsal, ".curve")).slice(0, 4));
  assert.equal(await rehearsal.locator(".rehearsed, .rehearsal").count(), 0);
});
