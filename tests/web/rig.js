// What the page's tests share: the built site, the binary, and lavapipe 26. scripts/test-web sets them up.

import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { basename, extname, join } from "node:path";

export const site = process.env.WGBENCH_SITE;

const drivers = join(process.env.WGBENCH_RIGS, "lavapipe/share/vulkan/icd.d");
const driver = join(drivers, readdirSync(drivers).find((name) => name.startsWith("lvp_icd")));
// Lavapipe would spend far longer on optimising each shader than the tests spend running it.
export const lavapipe = { VK_ICD_FILENAMES: driver, VK_DRIVER_FILES: driver, GALLIVM_PERF: "nopt" };

// With no Vulkan driver at all. Throws unless the command succeeds.
export function wgbench(...args) {
  const env = { ...process.env, VK_ICD_FILENAMES: "/nonexistent.json", VK_DRIVER_FILES: "/nonexistent.json" };
  return execFileSync(process.env.WGBENCH_BINARY, args, { env, encoding: "utf8", stdio: "pipe" });
}

export const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".wasm": "application/wasm" };

// Serves the site from a sub-path on loopback. `answer` may take a request first, by returning true.
export async function serve(answer = () => false) {
  const server = createServer((request, response) => {
    if (answer(request, response)) return;
    const path = request.url.split("?")[0];
    const name = path.endsWith("/") ? "index.html" : basename(path);
    if (!path.startsWith("/some/where/") || !readdirSync(site).includes(name)) return response.writeHead(404).end();
    response.setHeader("content-type", TYPES[extname(name)] ?? "application/json").end(readFileSync(join(site, name)));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return server;
}
