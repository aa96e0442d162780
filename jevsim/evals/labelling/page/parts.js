// Small elements that the check and the lists share.

import { el } from "./case.js";

export const $ = (id) => document.getElementById(id);
export const chip = (tone, text = tone) => el("span", { class: "chip", "data-tone": tone }, text);
export const quiet = (...text) => el("p", { class: "quiet" }, text);

const LABEL_TONES = ["pass", "fail", "unsure", "disputed"];

// Draws a label, which is a verdict or the answer to a question.
export const labelChip = (label, text = label) => chip(LABEL_TONES.includes(label) ? label : "answer", text);

export function judgeChips({ status, failProbability, simulated, varies, pick, pickProbability }) {
  const odds = failProbability === null ? "" : ` · p(fail) ${failProbability.toFixed(2)}`;
  const pickOdds = pickProbability === null ? "" : ` · p ${pickProbability.toFixed(2)}`;
  return [
    pick && chip("answer", `Judge: ${pick}${pickOdds}`),
    !(pick && status === "skipped") && chip(status, `Judge: ${status}${odds}`),
    varies && chip("unsure", "differs between repeats"),
    simulated && chip("simulated", "SIMULATED"),
  ];
}
