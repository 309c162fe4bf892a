// Says whether what the page shows is live, and if not, why.

import { hasToken } from "./api.js";
import { html, show } from "./dom.js";
import { moment } from "./format.js";

let answeredAt;

function describe(failure) {
  if (!failure) return ["live", "Live"];
  switch (failure.status) {
    case undefined:
      return ["failed", "Error", `The page could not draw the answer: ${failure.message}`];
    case 401:
      return ["locked", "Locked"];
    case 0:
      return ["away", "Worker away", "The worker does not answer. The page keeps trying."];
    case 503:
      return ["waiting", "Waiting", `The worker cannot answer yet. ${failure.message}`];
    default:
      return ["failed", "Error", failure.message];
  }
}

/** `drawn` is whether the page holds an earlier answer about the chosen stream. */
export function report(failure, drawn) {
  const [state, label, cause] = describe(failure);
  const [unlock, main] = document.querySelectorAll("#unlock, main");
  if (!failure) answeredAt = Date.now();
  document.body.dataset.state = state;
  show(document.getElementById("status"), label);
  const age = drawn && ` Shown below: its answer of ${moment(answeredAt)}.`;
  show(document.getElementById("notice"), cause && html("p", { class: "notice" }, cause, age));
  unlock.hidden = state !== "locked";
  main.hidden = state === "locked" || !drawn;
  document.getElementById("refused").hidden = !hasToken();
  if (state === "locked") document.getElementById("token").focus();
}
