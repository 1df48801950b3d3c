// Tells the page that frames a preview of its path, its uncaught errors and its failed requests.
(() => {
  document.currentScript.remove(); // A framework that hydrates the whole document would not expect it.
  if (parent === window) return;
  // frame-ancestors has already decided who the parent may be.
  const tell = (message) => parent.postMessage({ berth: "preview", ...message }, "*");
  const text = (value) => String(value).slice(0, 8000);

  let path;
  function tellPath() {
    const now = location.pathname + location.search + location.hash;
    if (now !== path) tell({ type: "path", path: (path = now) });
  }
  for (const name of ["pushState", "replaceState"]) {
    const original = history[name];
    history[name] = function (...args) {
      original.apply(this, args);
      tellPath();
    };
  }
  addEventListener("popstate", tellPath);
  addEventListener("hashchange", tellPath);
  tellPath();

  function tellError(error, otherwise) {
    tell({ type: "error", message: text(error?.message ?? otherwise), ...(error?.stack && { stack: text(error.stack) }) });
  }
  function tellRequest(method, address, status) {
    if (status > 0 && status < 400) return;
    const url = new URL(address, location.href);
    const own = url.origin === location.origin; // This origin may be a secret, and means nothing to the agent.
    tell({ type: "request", method: method.toUpperCase(), url: text(own ? url.pathname + url.search : url), status });
  }
  addEventListener("unhandledrejection", ({ reason }) => tellError(reason, reason));
  // An element's error does not bubble, and does not say why it has not loaded.
  addEventListener(
    "error",
    (event) => {
      const address = event.target.currentSrc || event.target.src || event.target.href;
      if (event.target === window) tellError(event.error, event.message);
      else if (typeof address === "string") {
        tellRequest("GET", address, failure(performance.getEntriesByName(address).at(-1)?.responseStatus));
      }
    },
    true,
  );
  const failure = (status) => (status >= 400 ? status : 0);

  const { fetch } = window;
  window.fetch = function (input, init) {
    const [method, address] = [init?.method ?? input?.method ?? "GET", input?.url ?? input];
    return fetch.call(window, input, init).then(
      (response) => {
        if (response.status >= 400) tellRequest(method, address, response.status);
        return response;
      },
      (error) => {
        if (error?.name !== "AbortError" && URL.canParse(address, location.href)) tellRequest(method, address, 0);
        throw error;
      },
    );
  };
  const { open } = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.open = function (method, address, ...rest) {
    for (const type of ["load", "error", "timeout"]) {
      this.addEventListener(type, () => tellRequest(method, address, this.status), { once: true });
    }
    return open.call(this, method, address, ...rest);
  };
})();
