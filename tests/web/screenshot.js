// Remakes docs/browser.png from the page that scripts/web is serving. Needs chromium and pngquant.
// Usage: node tests/web/screenshot.js [URL]

import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args: ["--enable-unsafe-webgpu"] });
const page = await browser.newPage({ viewport: { width: 1100, height: 720 } });
await page.goto(process.argv[2] ?? "http://127.0.0.1:8000/");
await page.locator("#status", { hasText: "Ready" }).waitFor();
await page.locator(".needs", { hasText: "It needs" }).waitFor();
const input = await page.screenshot();
await browser.close();
execFileSync("pngquant", ["--force", "--strip", "--output", "docs/browser.png", "64", "-"], { input });
