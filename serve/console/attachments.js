// Choosing files for a task. Their bytes go as they are, and the service reads them.

import { h, region } from "./dom.js";
import { bytes } from "./format.js";
import { guarded } from "./guard.js";
import { sayFailed } from "./messages.js";

const MAX_BYTES = 20_000_000;
const MAX_FILES = 100;

/** `changed` is called whenever the files do. */
export function attachments(changed) {
  let files = [];
  const size = (some) => some.reduce((sum, file) => sum + file.size, 0);
  const chips = region(() => files.map((file) =>
    h("span.chip", { key: file.name }, h("span.title", file.name), h("small.fixed", bytes(file.size)),
      h("button.quiet", { type: "button", "aria-label": `Remove ${file.name}`, onclick: () => keep(files.filter((each) => each !== file)) }, "×"))), "div.row");
  const picker = h("input", { type: "file", multiple: true, hidden: true, "aria-label": "Files to attach", onchange: () => add([...picker.files]) });

  function keep(next) {
    files = next;
    guarded(chips.show);
    changed();
  }

  function add(chosen) {
    const next = [...files.filter((file) => !chosen.some(({ name }) => name === file.name)), ...chosen];
    picker.value = "";
    if (size(next) <= MAX_BYTES && next.length <= MAX_FILES) return keep(next);
    sayFailed(`Not attached. A task takes up to ${MAX_FILES} files and ${bytes(MAX_BYTES)} in all, and these would make ${next.length} and ${bytes(size(next))}.`);
  }

  return {
    button: [h("button", { type: "button", onclick: () => picker.click() }, "Attach files"), picker],
    chips,
    add,
    clear: () => keep([]),
    size: () => size(files),
    read: () => Promise.all(files.map(async (file) => ({ name: file.name, content_base64: await base64(file) }))),
  };
}

const base64 = (file) => new Promise((resolve, reject) =>
  Object.assign(new FileReader(), {
    onload: ({ target }) => resolve(target.result.split("base64,").at(-1).replace(/^data:$/, "")),
    onerror: () => reject(new Error(`The file ${file.name} cannot be read. If it has been changed or moved, attach it again.`)),
  }).readAsDataURL(file));
