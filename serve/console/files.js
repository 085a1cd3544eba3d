// What a task made or changed: each file, the diff, and undoing it all.

import { action, confirmed } from "./actions.js";
import { Refused, get, getFile, post } from "./api.js";
import { card, h, list, region } from "./dom.js";
import { UNFINISHED, bytes, count, dotted, plainly, sentence, tag } from "./format.js";
import { requireAsShown } from "./steering.js";

const SHOWN_FILES = 200;
const SHOWN_LINES = 3000;
/** An undo from elsewhere leaves the task as it was, so the list is read again this often. */
const RELOAD_MS = 10_000;
const FORCE = ". Force it to go ahead";

export function files(route) {
  const [top, diff] = [region(draw), region(drawDiff)];
  const changes = h("details", { ontoggle: () => changes.open && loadDiff() }, h("summary", "Diff"), diff);
  const node = card("Files", top, changes);
  node.hidden = true;
  let known;

  async function loadDiff() {
    const text = await getFile(`${route}/diff`).then((blob) => blob.text(), (error) => error);
    diff.show(text);
  }

  /** It is forced only if the refusal is still the one that the person has `agreed` to overrule. */
  const sendUndo = (agreed) => post(`${route}/undo`).catch(async (error) => {
    if (!(error instanceof Refused && error.message.endsWith(FORCE))) throw error;
    if (error.message === agreed) return post(`${route}/undo`, { force: true });
    const cause = `${sentence(error.message.slice(0, -FORCE.length))}.`;
    return (await confirmed("Overwrite those changes?", cause, "Overwrite")) && sendUndo(error.message);
  });

  async function undo(task, { files, more }) {
    const number = files.filter((file) => !file.undone).length + more;
    if (!(await confirmed(`Undo its changes to ${count(number, "file")}?`, "What it made is deleted, and what it changed or deleted is put back.", "Undo"))) return;
    await requireAsShown(task);
    const undone = await sendUndo().finally(() => (known = { ...known, at: 0 }));
    return undone && [`Put back ${count(undone.reverted.length + undone.more + undone.protected, "file")}.`, ...(undone.kept_in ? [`What it removed or overwrote is kept in ${undone.kept_in}.`] : []), ...undone.notes.map((note) => `${sentence(note)}.`)].join(" ");
  }

  function draw({ task, listing, problem }) {
    if (problem) return h("p.problem", `Its files cannot be listed. ${problem}`);
    const { files, more, protected: hidden, notes } = listing, unlisted = Math.max(0, files.length - SHOWN_FILES) + more;
    return [
      list(files.slice(0, SHOWN_FILES), (file) => file.path, (file) => drawFile(file, route)),
      unlisted > 0 && h("small", `And ${unlisted.toLocaleString()} more.`),
      hidden > 0 && h("small", `Left out, since secrets may be in them: ${count(hidden, "file")}.`),
      notes.map((note) => h("p.notice.soft", `${sentence(note)}.`)),
      files.some((file) => !file.undone) && !UNFINISHED.includes(task.status) && h("div", action("Undo", () => undo(task, listing))),
    ];
  }

  return {
    node,
    async load(task) {
      if (task.updated_at === known?.task.updated_at && Date.now() - known.at < RELOAD_MS) return known;
      // The rest of the page, where an approval may wait, does not depend on this.
      const found = await get(`${route}/files`).then((listing) => ({ listing, at: Date.now() }), (error) => ({ problem: error.message, at: 0 }));
      return { task, ...found };
    },
    show(data) {
      if (data === known) return;
      known = data;
      top.show(data);
      node.hidden = !(data.problem || data.listing.files.length || data.listing.protected || (data.listing.notes.length && data.task.workspace));
      changes.hidden = !data.listing?.files.length;
      if (changes.open) loadDiff();
    },
  };
}

function drawFile(file, route) {
  const name = file.path.split("/").at(-1);
  const download = async () => {
    const link = h("a", { href: URL.createObjectURL(await getFile(`${route}/files/${encodeURIComponent(file.path)}`)), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    return `Downloaded ${plainly(name)}.`;
  };
  const note = dotted(sentence(file.change) + (file.renamed_from ? ` from ${file.renamed_from}` : ""), file.type !== "file" && file.type, file.size != null && bytes(file.size), file.doubt);
  return h("div.item",
    h("div", h("code", plainly(file.path)), " ", file.undone && tag("Undone"), h("small.line", plainly(note))),
    file.size != null && action("Download", download, "button", { "aria-label": `Download ${file.path}` }));
}

function drawDiff(text) {
  if (text instanceof Error) return h("p.problem", text.message);
  const lines = text.replace(/\n$/, "").split("\n");
  const tone = (line) => (/^(diff |--- |\+\+\+ )/.test(line) ? "heading" : { "+": "added", "-": "removed", "@": "soft" }[line[0]] ?? "");
  return [
    h("pre.diff", { tabindex: 0 }, lines.slice(0, SHOWN_LINES).map((line) => h(`span.line.${tone(line)}`, plainly(line) || " "))),
    lines.length > SHOWN_LINES && h("small", `The first ${SHOWN_LINES.toLocaleString()} lines of ${lines.length.toLocaleString()}. All of it: tuppence diff ID`),
  ];
}
