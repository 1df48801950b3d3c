import { accessSync, constants } from "node:fs";
import { delimiter, resolve } from "node:path";
import { chromium, firefox } from "playwright-core";

// Chromium reads only the last --disable-features, so this list has to repeat Playwright's own.
const disabledByPlaywright =
  `AimEnabled AutoDeElevate AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync
  BlockOriginHeaderModificationOnRedirect DestroyProfileOnBrowserClose DialMediaRouteProvider GlobalMediaControls
  HttpsUpgrades LensOverlay MediaRouter NetworkTimeServiceQuerying OptimizationHints PaintHolding
  ThirdPartyStoragePartitioning Translate`.split(/\s+/);

// Each of these starts a renderer for every window: two for the address bar, and a spare.
const unusedRenderers = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"];

// The headless shell is Chromium without its own user interface, and takes much less CPU.
const programs = ["chromium-headless-shell", "chromium"];

/** Starts the system's Chromium, or $CHROMIUM, headless. The caller closes it. */
export function launchChromium(...flags) {
  return chromium.launch({
    executablePath: findProgram(programs, "Chromium", "CHROMIUM"),
    // Playwright passes --no-sandbox when this is false. Chromium's sandbox refuses to run as root.
    chromiumSandbox: process.getuid?.() !== 0,
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--no-pings",
      "--no-proxy-server",
      "--disable-gpu",
      "--disable-software-rasterizer", // Emulating a GPU costs more than drawing without one.
      `--disable-features=${[...disabledByPlaywright, ...unusedRenderers]}`,
      ...flags,
    ],
  });
}

/** Starts the system's Firefox, or $FIREFOX, headless. Playwright drives it through WebDriver BiDi. */
export function launchFirefox(preferences) {
  const executablePath = findProgram(["firefox-esr", "firefox"], "Firefox", "FIREFOX");
  const firefoxUserPrefs = { "network.proxy.type": 0, ...preferences };
  return firefox.launch({ channel: "moz-firefox", executablePath, firefoxUserPrefs });
}

function findProgram(usual, title, variable) {
  const names = process.env[variable] ? [process.env[variable]] : usual;
  const dirs = (process.env.PATH ?? "").split(delimiter);
  const found = names.flatMap((name) => dirs.map((dir) => resolve(dir, name))).find(isExecutable);
  if (!found) throw new Error(`${names.at(-1)} not found. Install ${title}, or set ${variable} to its path.`);
  return found;
}

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** A double click on an element, whose second click comes once `between` has resolved. */
export async function doubleClick(locator, between) {
  const { mouse } = locator.page();
  await locator.click();
  await between();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}
