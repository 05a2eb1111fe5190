import { $ } from "./page.js";

/** Paths are relative, so the console works under a proxy's prefix. The token is never stored. */
export async function send(method, path, query = {}, { headers = {}, ...options } = {}) {
  const token = $("token").value.trim();
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { method, headers, ...options });
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  if (response.status === 401) throw new Error("Enter a valid token or key, at the top right.");
  throw new Error(reply?.error?.message ?? `The server answered ${response.status}.`);
}

export const call = async (...request) => (await send(...request)).json();
