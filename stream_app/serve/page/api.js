// Asks the worker. Addresses are relative, so the page works behind a path prefix.

const TOKEN = `dirichlet-stream token ${location.pathname}`;
const PATIENCE_MS = 10_000;

/** `status` is 0 if nothing answered. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

async function ask(path, body) {
  let response, answer;
  try {
    response = await fetch(`v1/streams${path}`, {
      method: body ? "POST" : "GET",
      body: JSON.stringify(body),
      headers: {
        "Content-Type": "application/json",
        ...(hasToken() && { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` }),
      },
      cache: "no-store",
      redirect: "error",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    throw new Refusal(0); // what is not JSON comes from a proxy with no worker behind it
  }
  if (!response.ok) throw new Refusal(response.status, answer.detail);
  return answer;
}

const about = (stream) => `/${encodeURIComponent(stream)}`;

export const streams = async () => (await ask("")).streams.map((summary) => summary.stream);
export const summary = (stream) => ask(about(stream));
export const page = (stream, query) => ask(`${about(stream)}/keys?${new URLSearchParams(query)}`);

/** The key goes in a body, because a browser rewrites a path that holds `.` or `..`. */
export const posterior = async (stream, key) =>
  (await ask(`${about(stream)}/lookup`, { keys: [key] })).posteriors[0];
