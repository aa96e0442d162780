// Who this tab is, and its requests. The server decides what may be seen.

export const start = await (await fetch("start")).json();

const SLOW_AFTER_MS = 2500;
const GIVE_UP_AFTER_MS = 20000;
const RENEW_CLAIM_MS = 10000;
const NO_ANSWER = "jevsim is not answering. Start “jevsim label” again, and carry on here.";

// The address is another for each queue, so it also keeps their reviewers apart.
const REVIEWER_KEY = location.pathname;

// A tab keeps its own reviewer, and a new tab takes the browser's last one. A name that has since
// been given with --reviewer outranks both.
function rememberedReviewer() {
  for (const storage of [sessionStorage, localStorage]) {
    const stored = JSON.parse(storage.getItem(REVIEWER_KEY));
    if (stored && (!start.named || stored.named === start.named)) return stored.me;
  }
  return { reviewer: start.reviewer, secondOpinion: false };
}

export const me = rememberedReviewer();

function storeReviewer(storage) {
  storage.setItem(REVIEWER_KEY, JSON.stringify({ me, named: start.named }));
}

storeReviewer(sessionStorage);
storeReviewer(localStorage);

export async function changeReviewer(reviewer, secondOpinion) {
  Object.assign(me, { reviewer, secondOpinion });
  storeReviewer(sessionStorage);
  storeReviewer(localStorage);
  await post("name");
}

// The id is stored only as the page unloads, so a reload keeps it and a duplicated tab does not.
const tab = sessionStorage.getItem("tab") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
sessionStorage.removeItem("tab");

// Half of a surrogate pair, as in a note cut at its limit, is not valid JSON to the server.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed?.() ?? value : value);

// Sends a request at once, and returns the answer.
export async function send(route, fields = {}) {
  const response = await fetch(route, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ tab, ...me, ...fields }, wellFormed),
    keepalive: true,
    signal: AbortSignal.timeout(GIVE_UP_AFTER_MS),
  }).catch(() => {
    throw new Error(NO_ANSWER);
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

let requests = Promise.resolve();

// Sends a request after the earlier ones, so that a note is saved before the move that follows it.
export function post(route, fields) {
  async function sendAndWait() {
    const waiting = document.getElementById("waiting");
    const timer = setTimeout(() => { waiting.hidden = false; }, SLOW_AFTER_MS);
    try {
      return await send(route, fields);
    } finally {
      clearTimeout(timer);
      waiting.hidden = true;
    }
  }
  requests = requests.then(sendAndWait, sendAndWait);
  return requests;
}

// The unlabelled check that this tab has been dealt. No other tab gets it while this one is open.
let claimed = null;

export function claim(key) {
  claimed = key;
}

// A claim that can't be renewed only runs out, and the next request says what is wrong.
const hold = (key) => send("hold", { key }).catch(() => {});

setInterval(() => claimed && hold(claimed), RENEW_CLAIM_MS);
addEventListener("pagehide", () => {
  sessionStorage.setItem("tab", tab);
  hold(null);
});
