// Extends textual-serve's terminal with URL parameters, downloads without a pop-up, reconnection, and a font
// size that follows the window.
"use strict";

// The server closes the WebSocket with this code when the page must show the reason and not reconnect.
const FINAL_CLOSE_CODE = 4000;
const MESSAGE_TOO_BIG_CODE = 1009;
const RETRY_INTERVAL_MS = 1000;
const PASTE_NOTICE_MS = 4000;
// If the page loads and its WebSocket fails this often in a row, a proxy is probably blocking WebSockets.
const MAX_FAILED_CONNECTIONS = 3;
const FAILED_CONNECTIONS_KEY = "failed-connections";

// The font is as large as still fits the app's wide layout, within a readable range.
const TARGET_COLUMNS = 120;
const TARGET_ROWS = 36;
const MIN_FONT_PX = 12;
const MAX_FONT_PX = 22;
// The size of a cell of Roboto Mono, relative to the font size.
const CELL_WIDTH_RATIO = 0.6;
const CELL_HEIGHT_RATIO = 1.32;

// The query string applies once, so that a reload returns to the current cart. Removing it from the URL also keeps
// the terminal from reading the parameter `ping`, which would make it send requests to another site.
let pendingQuery = location.search;
history.replaceState(null, "", location.pathname);

const getElement = (id) => document.getElementById(id);
const reloadPage = () => (pendingQuery ? location.replace(location.pathname + pendingQuery) : location.reload());

function showNotice(message, { hasButtons }) {
  getElement("message").textContent = message;
  getElement("choices").hidden = !hasButtons;
  getElement("notice").hidden = false;
  if (hasButtons) getElement("return").focus();
}

async function reloadWhenReachable() {
  const response = await fetch("page/page.css", { method: "HEAD", cache: "no-store" }).catch(() => null);
  // A proxy responds with a 5xx status while it cannot reach the server.
  if (response && response.status < 500) reloadPage();
  else setTimeout(reloadWhenReachable, RETRY_INTERVAL_MS);
}

function startDownload(fileName) {
  const anchor = document.createElement("a");
  anchor.href = `download/${fileName}`;
  anchor.download = fileName;
  anchor.click();
}

// A text message is a JSON notification, and a binary message is terminal output.
function handleMessage({ data }) {
  if (typeof data === "string") {
    const [messageType, fileName] = JSON.parse(data);
    if (messageType === "download") startDownload(fileName);
  } else if (!getElement("notice").hidden) {
    pendingQuery = "";
    sessionStorage.removeItem(FAILED_CONNECTIONS_KEY);
    getElement("notice").hidden = true;
    document.querySelector(".xterm-helper-textarea").focus();
  }
}

function reconnectAfter(delayMs, message) {
  showNotice(message, { hasButtons: false });
  setTimeout(reloadWhenReachable, delayMs);
}

function handleClose({ code, reason }, wasOpen) {
  if (code === FINAL_CLOSE_CODE) return showNotice(reason, { hasButtons: true });
  if (code === MESSAGE_TOO_BIG_CODE) return reconnectAfter(PASTE_NOTICE_MS, "That paste was too long. Reconnecting…");
  if (!wasOpen) {
    const failureCount = Number(sessionStorage.getItem(FAILED_CONNECTIONS_KEY)) + 1;
    sessionStorage.setItem(FAILED_CONNECTIONS_KEY, failureCount);
    if (failureCount >= MAX_FAILED_CONNECTIONS) {
      return showNotice("The page cannot connect to its server.", { hasButtons: true });
    }
  }
  reconnectAfter(RETRY_INTERVAL_MS, reason || "The connection was lost. Your work is kept. Trying again…");
}

function computeFontSize({ clientWidth, clientHeight }) {
  const widthLimit = clientWidth / (TARGET_COLUMNS * CELL_WIDTH_RATIO);
  const heightLimit = clientHeight / (TARGET_ROWS * CELL_HEIGHT_RATIO);
  return Math.max(MIN_FONT_PX, Math.floor(Math.min(widthLimit, heightLimit, MAX_FONT_PX)));
}

// textual-serve exposes no reference to its terminal, so intercept the first property that its constructor assigns
// after creating one.
function captureTerminalView(start) {
  let view;
  Object.defineProperty(Object.prototype, "fitAddon", {
    configurable: true,
    set(value) {
      view = Object.defineProperty(this, "fitAddon", { value });
    },
  });
  try {
    start();
  } finally {
    delete Object.prototype.fitAddon;
  }
  return view;
}

function adaptFontOnResize(view) {
  let pixelRatio = devicePixelRatio;
  window.onresize = () => {
    // Zooming also resizes the window, and adapting the font would undo it.
    if (devicePixelRatio === pixelRatio) view.terminal.options.fontSize = computeFontSize(view.element);
    pixelRatio = devicePixelRatio;
    view.fit();
  };
}

window.WebSocket = class extends WebSocket {
  constructor(relativeUrl) {
    const url = new URL(relativeUrl + pendingQuery.replace("?", "&"), location.href);
    url.protocol = url.protocol.replace("http", "ws");
    super(url);
    let wasOpen = false;
    this.addEventListener("open", () => (wasOpen = true));
    this.addEventListener("message", handleMessage);
    this.addEventListener("close", (event) => handleClose(event, wasOpen));
  }

  // The terminal reports its focus and size before the socket is open.
  send(data) {
    if (this.readyState === this.OPEN) super.send(data);
  }
};

const startTerminal = window.onload;
window.onload = async () => {
  getElement("return").onclick = reloadPage;
  // The terminal measures its font only once, so the font must be loaded first.
  await document.fonts.load('16px "Roboto Mono"').catch(() => null);
  const element = document.querySelector(".textual-terminal");
  element.dataset.fontSize = computeFontSize(element);
  adaptFontOnResize(captureTerminalView(startTerminal));
};
