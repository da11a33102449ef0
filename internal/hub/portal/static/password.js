// Signs up or logs in. The password goes only to the worker, and the hub gets OPAQUE's messages.

const form = document.querySelector("form");
const button = form.querySelector("button");
const field = (id) => document.getElementById(id);
const { kind, next } = form.dataset;

// On loopback a session's pages are under a path of its own, which only this origin's storage knows.
function remembered(home) {
  try {
    if (home !== undefined) localStorage.setItem("home", home);
    return localStorage.getItem("home");
  } catch {
    return null; // storage is turned off
  }
}
if (remembered() === `/s/${new URLSearchParams(location.search).get("left")}`) remembered("");
if (kind === "login" && /^\/s\/[0-9a-f]+$/.test(remembered())) location.replace(remembered() + next);

const worker = new Worker("/static/worker.js");
function answer() {
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => (data.error === undefined ? resolve(data.result) : reject(new Error(data.error)));
    worker.onerror = () => reject(new Error("its script did not run"));
  });
}
function compute(call, ...parts) {
  worker.postMessage({ call, parts });
  return answer();
}

const utf8 = (text) => new TextEncoder().encode(text);

async function send(step, { message, ...rest }) {
  const body = JSON.stringify({ ...rest, message: btoa(String.fromCharCode(...message)) });
  const response = await fetch(`/session/${step}`, { method: "POST", headers: { "Content-Type": "application/json" }, body }).catch(() => {
    throw new Error("the hub cannot be reached");
  });
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.error ?? `the hub answers with HTTP status ${response.status}`);
  return { ...reply, message: Uint8Array.from(atob(reply.message ?? ""), (c) => c.charCodeAt(0)) };
}

async function login(name, password) {
  const second = await send("start-login", { name, message: await compute("startLogin", utf8(password)) });
  const { home } = await send("finish-login", { name, login: second.login, message: await compute("finish", utf8(name), second.message) });
  remembered(home);
  location.replace(home + next);
}

async function signup(name, password) {
  if (password !== field("again").value) throw new Error("the two passwords differ");
  const invitation = field("invitation")?.value.trim().toUpperCase();
  const response = await send("register", { name, invitation, message: await compute("startRegistration", utf8(password)) });
  const made = await send("signup", { name, invitation, message: await compute("finish", utf8(name), response.message) });
  remembered(made.home);
  field("code").textContent = made.recovery_code;
  field("continue").href = `${made.home}/`;
  field("ask").remove();
  field("made").hidden = false;
  field("made").focus();
}

function complain(text) {
  field("problem").textContent = `${text}.`;
  field("problem").hidden = false;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const label = button.textContent;
  field("problem").hidden = button.disabled = true;
  button.textContent = "Proving your password…";
  try {
    await { login, signup }[kind](field("name").value.trim().toLowerCase(), field("password").value);
  } catch (error) {
    complain(error.message);
    button.textContent = label;
    button.disabled = false;
    field("password").select();
  }
});

answer().then(
  () => (button.disabled = false),
  (error) => complain(`the part of this page that proves a password did not load (${error.message}). Nothing was sent. Reload, or use oxy account ${kind}`),
);
