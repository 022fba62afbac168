// The page in Firefox, on lavapipe. Playwright cannot drive a stock Firefox, so a script in the page reports back.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { lavapipe, serve, site } from "./rig.js";

// This runs in the page.
async function visitor() {
  const part = (id) => document.getElementById(id);
  const status = async (pattern) => {
    while (!pattern.test(part("status").textContent)) await new Promise((done) => setTimeout(done, 100));
  };
  await status(/Ready|Nothing/);
  part("run-shape").click();
  await status(/Finished|did not finish|Nothing/);
  const said = ["identity", "trouble", "shape-trouble", "status"].map((id) => part(id).textContent).join("\n");
  await fetch("report", { method: "POST", body: JSON.stringify({ said, record: Object.entries(localStorage).find(([key]) => key.includes(" run "))?.[1] }) });
}

const PREFERENCES = {
  "dom.webgpu.enabled": true,
  "gfx.webgpu.ignore-blocklist": true,
  // Whatever is not for loopback goes to the test's own server, which refuses it.
  "network.proxy.type": 1,
  "network.proxy.http": "127.0.0.1",
  "network.proxy.ssl": "127.0.0.1",
  "network.proxy.allow_bypass": false,
  "network.proxy.failover_direct": false,
};

test("Firefox runs a shape, and checks it", { timeout: 240_000 }, async (t) => {
  let hear;
  const report = new Promise((resolve) => (hear = resolve));
  const server = await serve((request, response) => {
    if (request.url.endsWith("/report")) return text(request).then(hear).then(() => response.end());
    if (!request.url.endsWith("/page.js")) return false;
    return response.setHeader("content-type", "text/javascript").end(`${readFileSync(join(site, "page.js"))}(${visitor})();`);
  });
  const [{ port }, profile] = [server.address(), mkdtempSync(join(tmpdir(), "wgbench-"))];
  const all = { ...PREFERENCES, "network.proxy.http_port": port, "network.proxy.ssl_port": port };
  const lines = Object.entries(all).map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});`);
  writeFileSync(join(profile, "user.js"), lines.join("\n"));
  const args = ["--headless", "--no-remote", "--profile", profile, `http://127.0.0.1:${port}/some/where/?m=33&n=40&k=72`];
  const env = { ...process.env, ...lavapipe, HOME: profile };
  const firefox = spawn(join(process.env.WGBENCH_RIGS, "firefox/bin/FirefoxApp/firefox"), args, { env, stdio: "ignore" });
  t.after(async () => {
    if (firefox.kill()) await once(firefox, "exit");
    server.close().closeAllConnections();
    rmSync(profile, { recursive: true, maxRetries: 10 });
  });

  const { said, record } = JSON.parse(await report);
  assert.match(said, /through Firefox.*Finished.*1 ok/s);
  const [row] = JSON.parse(record).results;
  t.diagnostic(`timer: ${row.timer}; warnings: ${row.warnings.map((warning) => warning.code)}`);
  assert.ok(row.portable && row.tflops > 0);
});
