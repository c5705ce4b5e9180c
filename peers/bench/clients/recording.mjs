// erawire with a recorder that writes to `setup.trace`.
import { record } from "../../../dist/wire.js";
import { openClient as openErawire } from "./erawire.mjs";

export function openClient(server, setup) {
  return openErawire(server, setup, { observer: record(setup.trace) });
}
