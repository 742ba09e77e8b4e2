// Shows the server's state. The page keeps none, so a reload or a second tab shows the same.

import "./pen.js";
import { post } from "./server.js";

const BUSY_POLL_MS = 60;
const IDLE_POLL_MS = 400;
const ENDED = "The demo has ended. Run “paraph demo --web” again, and open its new address.";
const OUTCOMES = { accepted: "Accepted", rejected: "Rejected", no_decision: "No decision", failed: "Not done" };
const DONE = { capture: "Signed", enrol: "Enrolled", unlock: "Unlocked" };
const STAMPS = { accepted: "SIGNATURE VERIFIED", done: "SIGNATURE TAKEN" };

const $ = (selector) => document.querySelector(selector);

let shown = { screen: null, job: null };
let startedHere = null; // Only the tab that began a request scrolls to its answer.
let pollNow = () => {};

// All text goes in as text. Unchanged text is left alone, or a screen reader would repeat it.
function setText(selector, text) {
  const element = $(selector);
  if (element.textContent !== (text || "")) element.textContent = text || "";
  element.hidden = !text;
}

function setPicture(selector, base64) {
  $(selector).hidden = !base64;
  if (base64) $(selector).src = `data:image/png;base64,${base64}`;
}

function instruction(job) {
  if (!job || job.answer) return "The pad is idle.";
  const { progress, refusal, task } = job;
  if (!progress) return "One moment: the pad is getting ready.";
  if (progress.step === "sample_taken") return "The box has the signature.";
  if (task === "watch") return "The synthetic customer is signing.";
  if (task === "forge") return "Copy the signature, then press OK on the pad.";
  if (task !== "enrol") return "Sign with a mouse, finger or stylus, then press OK on the pad.";
  return `${refusal ?? ""} Give signature ${progress.sample} of ${progress.of}, then press OK on the pad.`;
}

function showPad(job, running) {
  document.body.classList.toggle("signing", running && job.task !== "watch");
  setText("#instruction", instruction(job));
  $("#cancel").hidden = !running;
  $("#idle").hidden = running;
  $("#trace").hidden = !(running && job.task === "forge");
  $("#tracing").hidden = $("#trace").hidden || !$("#trace input").checked;
}

function showAnswer(job) {
  const answer = job?.answer;
  const waiting = job ? "Waiting for the signature…" : "One signed answer, with a picture for the receipt.";
  const advice = answer?.next ? `Reason: ${answer.reason}. Next: ${answer.next}. ` : "";
  $("#verdict").className = answer ? answer.outcome : "faint";
  setText("#outcome", answer && (OUTCOMES[answer.outcome] ?? DONE[job.task]));
  setText("#message", answer ? answer.message : waiting);
  setText("#proof", advice + (job?.proven ? "The box's proof holds." : ""));
  const locked = answer?.reason === "locked" || (answer?.reason === "mismatch" && answer.next === "refer");
  $("#unlock").hidden = !locked;
  setPicture("#live", !answer && job?.progress?.image);
  setPicture("#signature", answer?.image);
  $("#receipt").hidden = $("#links").hidden = !answer?.image;
  if (!answer?.image) return;
  setText("#lines", job.receipt);
  setText("#stamp", STAMPS[answer.outcome] ?? "NOT PAID");
  $("#dispute").href = `/disputes/${answer.request_id}.html`;
  $("#answer").href = `/answers/${answer.request_id}.json`;
}

function showEvents(job) {
  const { decision, stability } = job ?? {};
  const scored = decision?.score != null;
  const measured = scored || (job?.task === "enrol" && job.answer?.outcome === "done");
  $("#no-figures").hidden = measured;
  $("#score").hidden = !scored;
  $("#stability").hidden = !measured;
  if (scored) {
    const difference = decision.outcome === "rejected" && decision.differed_most;
    setText("#score b", decision.score.toFixed(1));
    setText("#score span", `against a threshold of ${decision.threshold.toFixed(1)}.` +
      (difference ? ` The ${difference} differed most.` : ""));
  }
  const known = stability?.global != null;
  const missing = stability ? `It could not be measured: ${stability.reason}.` : "Measuring…";
  setText("#stability b", known && stability.global.toFixed(2));
  setText("#stability span", known ? "out of 1, and stroke by stroke:" : missing);
  $("#strokes").replaceChildren(...(stability?.local ?? []).map((share) => {
    const bar = document.createElement("i");
    bar.style.height = `${100 * share}%`;
    return bar;
  }));
}

function show({ job, enrolled }) {
  const running = Boolean(job && !job.answer);
  for (const button of document.querySelectorAll("[data-task]")) {
    button.disabled = running || (button.dataset.task === "verify" && !enrolled);
  }
  setText("[data-task=enrol]", enrolled ? "Enrol again" : "Enrol");
  showPad(job, running);
  showAnswer(job);
  showEvents(job);
  if (startedHere && job?.answer && job.request.request_id !== startedHere.after) {
    startedHere = null;
    $("#display").scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
}

async function refresh() {
  const state = await (await fetch("/state")).json();
  if (state.screen !== shown.screen) {
    $("#screen").src = `/screen.png?${state.screen}`;
    await $("#screen").decode();
  }
  if ($("#notice").textContent === ENDED) setText("#notice", "");
  show((shown = state));
}

async function act(path, body) {
  setText("#notice", "");
  try {
    await post(path, body);
    return true;
  } catch (error) {
    setText("#notice", error instanceof TypeError ? ENDED : error.message);
    return false;
  } finally {
    pollNow();
  }
}

for (const button of document.querySelectorAll("[data-task]")) {
  button.addEventListener("click", async () => {
    const after = shown.job?.request.request_id;
    if (!(await act("/start", { task: button.dataset.task, prompt: $("#prompt").value }))) return;
    startedHere = { after };
    $("#counter").scrollIntoView({ block: "nearest" });
  });
}
$("#cancel").addEventListener("click", () => act("/cancel"));

for (;;) {
  const asked = new Promise((resolve) => (pollNow = resolve));
  await refresh().catch((error) => {
    console.warn(error);
    setText("#notice", ENDED);
  });
  const waitMs = shown.job && !shown.job.answer && !document.hidden ? BUSY_POLL_MS : IDLE_POLL_MS;
  await Promise.race([asked, new Promise((resolve) => setTimeout(resolve, waitMs))]);
}
