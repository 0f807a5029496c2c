// Conveniences only: every page works without this script.
"use strict";

const DRAFT = "maas-draft";
const all = (selector) => document.querySelectorAll(selector);
const on = (selector, type, act) =>
  all(selector).forEach((element) => element.addEventListener(type, (event) => act(element, event)));

// The browser may have storage switched off, or full.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

all("[data-scripted]").forEach((element) => (element.hidden = false));

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("main input[type=search]") ?? document.querySelector("input[type=search]");
  const isTyping = event.target.matches("input, textarea, select");
  if (event.key === "/" && search && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

// A scan or an apply can take a while, and must not be sent twice.
on("form[method=post]", "submit", (form, event) => {
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
});
const release = () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null));
addEventListener("pageshow", release);
// Escape stops the loading of the reply.
addEventListener("keydown", (event) => event.key === "Escape" && release());

// Browsers offer the clipboard only over HTTPS and on loopback.
all("[data-copy]").forEach((button) => (button.hidden = !navigator.clipboard));
on("[data-copy]", "click", async (button) => {
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  button.textContent = "Copied";
});

on("[data-sign-out]", "submit", () => withStorage((storage) => storage.removeItem(DRAFT)));

function enhanceEditor(editor) {
  const gutter = editor.previousElementSibling;
  const draftOwner = editor.dataset.account;
  const namespace = editor.form.elements.namespace;

  function numberLines() {
    gutter.textContent = Array.from(editor.value.split("\n"), (_, index) => index + 1).join("\n");
    gutter.scrollTop = editor.scrollTop;
  }

  function noteEdit() {
    numberLines();
    withStorage((storage) => storage.setItem(DRAFT, JSON.stringify([draftOwner, editor.value, namespace.value])));
    all("[data-apply]").forEach((button) => (button.disabled = true));
    all("[data-edited]").forEach((note) => (note.hidden = false));
  }

  // The draft outlasts a look at another page, and a session that ends before the text is sent.
  if ("applied" in editor.dataset) withStorage((storage) => storage.removeItem(DRAFT));
  const [owner, text, target] = withStorage((storage) => JSON.parse(storage.getItem(DRAFT))) ?? [];
  if (owner === draftOwner && text && "blank" in editor.dataset) [editor.value, namespace.value] = [text, target];
  numberLines();

  on("[data-input]", "input", noteEdit);
  editor.addEventListener("scroll", () => (gutter.scrollTop = editor.scrollTop));
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) document.querySelector("[data-plan]").click();
  });
  on("[data-go-to-line]", "click", (link, event) => {
    const lines = editor.value.split("\n").slice(0, link.dataset.goToLine);
    const end = lines.join("\n").length;
    event.preventDefault();
    editor.focus();
    editor.setSelectionRange(end - lines.at(-1).length, end);
    editor.scrollTop = (lines.length - 4) * parseFloat(getComputedStyle(editor).lineHeight);
  });
}

all("#source").forEach(enhanceEditor);
