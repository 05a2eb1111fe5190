// A file that the server holds for this page, on a socket. `messages.py` has the protocol.

import { Source } from "../viewer/sources.js";
import { failure, key, UNREACHABLE } from "./api.js";

const CHUNK_BYTES = 2 ** 16;
const CHUNKS_AHEAD = 32;
const BLOCK_BYTES = CHUNK_BYTES * CHUNKS_AHEAD; // read from the disk at once
const PROXY_ADVICE = "A proxy must let WebSockets through, and pass on the Host header or be named in --allowed-hosts.";
const NO_SOCKET = { ...UNREACHABLE, message: `${UNREACHABLE.message} ${PROXY_ADVICE}` };

/** A promise, with its `resolve` and `reject`. Nobody need wait for it. */
function awaited() {
  const waiter = Promise.withResolvers();
  waiter.promise.catch(() => {});
  return waiter;
}

class Connection {
  #socket = new WebSocket("console/recording");
  #opened = awaited();
  #receipts = []; // of the upload's messages, in order
  #jobs = new Map(); // by ID
  #lastId = 0;
  ended = null; // the error that ended it

  constructor() {
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onopen = () => {
      this.#opened.resolve();
      this.#socket.onclose = () => this.end(failure(UNREACHABLE));
    };
    this.#socket.onclose = () => this.end(failure(NO_SOCKET));
    this.#socket.onmessage = ({ data }) => this.#receive(data);
  }

  async upload(file, onprogress) {
    await this.#opened.promise;
    let before = this.#send(JSON.stringify({ key: key(), size: file.size }));
    await before;
    for (let at = 0; at < file.size; at += BLOCK_BYTES) {
      const block = await file.slice(at, at + BLOCK_BYTES).arrayBuffer().catch(() => {
        throw new Error("The file cannot be read. If it has changed or moved, choose it again.");
      });
      let last;
      for (let start = 0; start < block.byteLength; start += CHUNK_BYTES) last = this.#send(block.slice(start, start + CHUNK_BYTES));
      await before; // so two blocks are on their way at most
      onprogress(at / file.size);
      before = last;
    }
    await before;
  }

  async ask(job, { signal, onprogress }) {
    signal?.throwIfAborted();
    if (this.ended) throw this.ended;
    const [id, waiter] = [++this.#lastId, awaited()];
    const cancel = () => {
      if (!this.ended) this.#socket.send(JSON.stringify({ id, job: "cancel" }));
      waiter.reject(signal.reason);
    };
    this.#jobs.set(id, { ...waiter, onprogress });
    signal?.addEventListener("abort", cancel);
    this.#socket.send(JSON.stringify({ id, key: key(), ...job }));
    try {
      return await waiter.promise;
    } finally {
      this.#jobs.delete(id);
      signal?.removeEventListener("abort", cancel);
    }
  }

  end(error) {
    this.ended ??= error;
    this.#socket.close();
    for (const waiter of [this.#opened, ...this.#receipts, ...this.#jobs.values()]) waiter.reject(this.ended);
  }

  #send(data) {
    if (this.ended) throw this.ended;
    this.#socket.send(data);
    this.#receipts.push(awaited());
    return this.#receipts.at(-1).promise;
  }

  #receive(data) {
    const isText = typeof data === "string";
    const { id, error, result, progress } = isText ? JSON.parse(data) : { id: new DataView(data).getUint32(0, true), result: data.slice(4) };
    if (id === 0) return error ? this.end(failure(error)) : this.#receipts.shift().resolve();
    const job = this.#jobs.get(id);
    if (error) job?.reject(failure(error));
    else if (result) job?.resolve(result);
    else job?.onprogress?.(progress);
  }
}

/** Sends its file when it is first needed, and again if the server has let it go. */
export class Recording {
  #connection = null;
  #about = null; // a promise, of the connection's upload and decoding
  #onsending;
  #source = null;

  /** `onsending(stage, share)` follows the upload and the decoding, and gets no stage at their end. */
  constructor(file, onsending) {
    this.file = file;
    this.#onsending = onsending;
  }

  async source() {
    if (this.#source) return this.#source;
    const about = await this.#ready();
    return (this.#source ??= new Source(about, {
      tile: (level, index, signal) => this.ask({ job: "tile", level, index }, { signal }),
      sound: (index, signal) => this.ask({ job: "sound", index }, { signal }),
    }));
  }

  async ask(job, options) {
    await this.#ready();
    return this.#connection.ask(job, options);
  }

  /** The server stops its work, and deletes its copy. */
  release() {
    this.#connection?.end(new DOMException("Cancelled.", "AbortError"));
  }

  #ready() {
    if (!this.#connection || this.#connection.ended) this.#about = this.#send((this.#connection = new Connection()));
    return this.#about;
  }

  async #send(connection) {
    const following = (stage) => (share) => connection.ended || this.#onsending(stage, share);
    try {
      following("Sending")(0);
      await connection.upload(this.file, following("Sending"));
      following("Drawing")(0);
      return await connection.ask({ job: "about" }, { onprogress: following("Drawing") });
    } catch (error) {
      connection.end(error);
      throw error;
    } finally {
      if (connection === this.#connection) this.#onsending(null);
    }
  }
}
