// Turns a mouse, a finger or a stylus into the virtual pad's pen.

import { post } from "./server.js";

const MAX_POSITIONS = 500; // The server takes no more at once.
const RESTING_MS = 400; // The server lifts a pen whose tab has gone silent.
const TRAIL_MS = 350;
const STEADY_PRESSURE = 0.5;
const LEAST_PRESSURE = 0.01;

const pad = document.getElementById("pad");
const canvas = document.getElementById("trail");
const tab = crypto.randomUUID();

let writer = null; // This is the id of the pointer that is down. A second finger is ignored.
let last = { ms: 0, x: 0, y: 0, pressure: 0 };
let unsent = [];
let sending = false;
let trail = [];

const isWanted = () => document.body.classList.contains("signing");
const share = (value) => Math.min(Math.max(value, 0), 1);

function positionOf(event, down) {
  const box = pad.getBoundingClientRect();
  // A finger's "pressure" is the area of contact, or zero, depending on the device.
  const force = event.pointerType === "pen" ? event.pressure : STEADY_PRESSURE;
  return {
    ms: event.timeStamp,
    x: share((event.clientX - box.left) / box.width),
    y: share((event.clientY - box.top) / box.height),
    pressure: down ? Math.max(force, LEAST_PRESSURE) : 0,
  };
}

// Each position carries its own time, so a late batch does not change the signature's rhythm.
function move(position) {
  last = { ...position, ms: Math.max(position.ms, last.ms) };
  unsent.push([(performance.timeOrigin + last.ms) / 1000, last.x, last.y, last.pressure]);
  if (trail.push(last) === 1) requestAnimationFrame(drawTrail);
}

// Only one batch is under way at a time, which keeps them in order.
async function send() {
  if (sending) return;
  sending = true;
  try {
    do await post("/pen", { tab, positions: unsent.splice(0, MAX_POSITIONS) });
    while (unsent.length);
  } catch {
    unsent = []; // The till's side of the page says that the demo has ended.
  }
  sending = false;
}

// The pad's own ink takes a moment to come back, and this fills the gap behind the pointer.
function drawTrail() {
  trail = trail.filter((each) => performance.now() - each.ms < TRAIL_MS);
  const context = canvas.getContext("2d");
  context.reset();
  Object.assign(context, { lineWidth: 3, lineCap: "round", lineJoin: "round" });
  trail.forEach((each, index) => {
    const joined = each.pressure && trail[index - 1]?.pressure;
    context[joined ? "lineTo" : "moveTo"](each.x * canvas.width, each.y * canvas.height);
  });
  context.stroke();
  if (trail.length) requestAnimationFrame(drawTrail);
}

pad.addEventListener("pointerdown", (event) => {
  if (!isWanted() || event.button !== 0) return;
  // A stylus takes over from the palm that landed before it.
  if (writer !== null && event.pointerType !== "pen") return;
  if (writer !== null) move({ ...last, pressure: 0 });
  writer = event.pointerId;
  pad.setPointerCapture(writer);
  move(positionOf(event, true));
  send();
});

pad.addEventListener("pointermove", (event) => {
  const down = event.pointerId === writer;
  if (!down && (writer !== null || event.buttons || !isWanted())) return;
  // A browser gives one event a frame, with the device's faster reports inside it.
  const reports = event.getCoalescedEvents?.() ?? [];
  for (const report of reports.length ? reports : [event]) move(positionOf(report, down));
  send();
});

// This follows both a lift and a contact that the system has taken away.
pad.addEventListener("lostpointercapture", (event) => {
  if (event.pointerId !== writer) return;
  writer = null;
  move({ ...last, ms: event.timeStamp, pressure: 0 });
  send();
});

// A long press would open a menu in mid-signature.
pad.addEventListener("contextmenu", (event) => isWanted() && event.preventDefault());
setInterval(() => writer !== null && send(), RESTING_MS);
