// What the page's tests share: the built site, the binary, and lavapipe 26. scripts/test-web sets them up.

import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";

export const site = process.env.WGBENCH_SITE;

const drivers = join(process.env.WGBENCH_RIGS, "lavapipe/share/vulkan/icd.d");
const driver = join(drivers, readdirSync(drivers).find((name) => name.startsWith("lvp_icd")));
export const lavapipe = { VK_ICD_FILENAMES: driver, VK_DRIVER_FILES: driver };

// With no Vulkan driver at all. Throws unless the command succeeds.
export function wgbench(...args) {
  const env = { ...process.env, VK_ICD_FILENAMES: "/nonexistent.json", VK_DRIVER_FILES: "/nonexistent.json" };
  return execFileSync(process.env.WGBENCH_BINARY, args, { env, encoding: "utf8", stdio: "pipe" });
}
