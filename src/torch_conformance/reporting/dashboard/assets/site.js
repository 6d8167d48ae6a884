// The pages are complete without this. It filters, copies commands and warns of an old run.
"use strict";

const DAY = 24 * 60 * 60 * 1000;
const STALE_AFTER = 2 * DAY;
const FIELDS = ["q", "backend", "filter"];
// A word that starts like this is an op's name, even on a night when no cell names such an op.
const OP_SPACES = ["aten.", "prim.", "prims.", "onnx.", "torchvision."];
// The parameters that name a set of cells (see links.py), and how each is shown.
const SETS = {
  suite: "suite",
  model: "model",
  op: "blockers name",
  tool: "fails in",
  evidence: "evidence for",
  cause: "cause",
};

function warnIfStale() {
  const age = Date.now() - Date.parse(document.querySelector(".masthead time").dateTime);
  const banner = document.getElementById("stale");
  banner.querySelector("span").textContent = Math.floor(age / DAY);
  banner.hidden = age < STALE_AFTER;
}

function enableCopying(button) {
  const command = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      // A page served without TLS has no clipboard.
      getSelection().selectAllChildren(command);
      button.textContent = "Selected";
    }
  });
}

// torch.ops.aten.view.default, torch.aten.view and aten::view are all aten.view.
function loosely(text) {
  const dotted = text.toLowerCase().replaceAll("::", ".");
  const bare = dotted.replace(/\btorch\.(?:ops\.)?(?=\w+\.\w)/g, "");
  return bare.replace(/\b(aten\.\w+)\.\w+/g, "$1");
}

// "Mask R-CNN" is mask_rcnn.
const squashed = (text) => text.replace(/[-_]/g, "");

// By the loose spelling of each op that the page knows, the positions of its tiles.
function tilesByOp(sets, tiles) {
  const ops = new Map();
  const add = (op, more) => ops.set(loosely(op), [...(ops.get(loosely(op)) ?? []), ...more]);
  for (const [op, positions] of Object.entries(sets.op ?? {})) add(op, positions);
  tiles.forEach((tile, position) => {
    const { op } = tile.row.firstElementChild.dataset;
    if (op) add(op, [position]);
  });
  return ops;
}

// A test for one word of the search. An op's name finds that op, and never a longer one.
function wordTest(word, ops) {
  const space = word.match(/^(\w+\.)\w+$/)?.[1];
  if (space && [...OP_SPACES, ...ops.keys()].some((op) => op.startsWith(space))) {
    const positions = new Set(ops.get(word));
    return (tile, position) => positions.has(position);
  }
  const part = squashed(word);
  return (tile) => tile.text.includes(part);
}

// Reads the address into the form. Returns the sets that it names, and what this page lacks.
function readAddress(form, sets, ops) {
  const chosen = new Map();
  const unknown = [];
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (!value) continue;
    if (FIELDS.includes(name)) {
      form.elements[name].value = value;
      if (form.elements[name].value === value) continue;
      form.elements[name].value = "";
    } else if (!Object.hasOwn(SETS, name)) {
      continue;
    } else {
      const cells = name === "op" ? ops.get(loosely(value)) : sets[name]?.[value];
      if (Array.isArray(cells)) {
        chosen.set(name, { value, cells: new Set(cells) });
        continue;
      }
    }
    unknown.push(`${name} “${value}”`);
  }
  return { chosen, unknown };
}

function enableFilters(form) {
  const groups = [...document.querySelectorAll("[data-group]")];
  const columns = [...document.querySelectorAll("[data-backend]")];
  const tiles = [...document.querySelectorAll("[data-flags]")].map((element) => ({
    element,
    text: squashed(loosely(element.title)),
    flags: element.dataset.flags.split(" "),
    backend: element.parentElement.dataset.backend,
    row: element.closest("tr"),
    grid: element.closest(".grid"),
  }));
  const allSets = JSON.parse(document.getElementById("sets")?.textContent ?? "{}");
  const ops = tilesByOp(allSets, tiles);
  for (const [op, positions] of ops) for (const at of positions) tiles[at].text += ` ${squashed(op)}`;
  const { chosen, unknown } = readAddress(form, allSets, ops);
  const warning = document.getElementById("unknown");

  function apply() {
    const [query, backend, filter] = FIELDS.map((name) => form.elements[name].value);
    const words = loosely(query).split(/\s+/).filter(Boolean);
    const tests = words.map((word) => wordTest(word, ops));
    const sets = [...chosen.values()];
    const shown = new Set();
    // What each filter's button would show, together with the other filters.
    const flagged = new Map();
    let count = 0;
    tiles.forEach((tile, position) => {
      const isSelected =
        unknown.length === 0 &&
        (!backend || tile.backend === backend) &&
        sets.every((set) => set.cells.has(position)) &&
        tests.every((test) => test(tile, position));
      for (const flag of isSelected ? tile.flags : []) flagged.set(flag, (flagged.get(flag) ?? 0) + 1);
      const matches = isSelected && (!filter || tile.flags.includes(filter));
      // Its neighbours stay, dimmed, as context; the keyboard skips it.
      tile.element.classList.toggle("dimmed", !matches);
      if (matches) {
        tile.element.removeAttribute("tabindex");
        shown.add(tile.row).add(tile.grid).add(tile.backend);
        count += 1;
      } else {
        tile.element.tabIndex = -1;
      }
    });
    for (const figure of form.querySelectorAll("label b")) {
      figure.textContent = flagged.get(figure.closest("label").control.value) ?? 0;
    }
    for (const group of groups) group.hidden = !shown.has(group);
    for (const cell of columns) cell.hidden = !shown.has(cell.dataset.backend);
    form.querySelector("output").value = count < tiles.length ? `${count} of ${tiles.length}` : "";
    document.getElementById("nothing").hidden = count > 0 || tiles.length === 0;
    warning.hidden = unknown.length === 0;
    warning.textContent = `Unknown ${unknown.join(", ")}: no cell here has it. The link may be for another night, and what it showed may be fixed.`;
  }

  function changed() {
    unknown.length = 0;
    apply();
    const fields = FIELDS.map((name) => [name, form.elements[name].value]);
    const sets = [...chosen].map(([name, set]) => [name, set.value]);
    const address = new URL(location);
    address.search = new URLSearchParams([...fields, ...sets].filter(([, value]) => value));
    address.hash = "cells";
    history.replaceState(null, "", address);
  }

  for (const [name, { value }] of chosen) {
    const button = document.createElement("button");
    button.type = "button";
    button.textContent = `${SETS[name]} ${value} ✕`;
    button.title = "Remove this filter";
    button.addEventListener("click", () => {
      chosen.delete(name);
      button.remove();
      changed();
    });
    document.getElementById("chosen").append(button);
  }
  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", changed);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== form.elements.q) {
      event.preventDefault();
      form.elements.q.focus();
    }
  });
  // A browser counts a cell under the sticky model column as visible, and would leave it there.
  function reveal(tile) {
    if (!tile) return;
    const names = tile.closest("tr").firstElementChild;
    tile.closest(".grid").style.setProperty("--names", `${names.offsetWidth + 6}px`);
    tile.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  document.addEventListener("focusin", (event) => reveal(event.target.closest(".tile:focus-visible")));

  if (unknown.length || chosen.size || FIELDS.some((name) => form.elements[name].value)) {
    apply();
    reveal(document.querySelector(".tile:not(.dimmed)"));
    // An address with filters is about its cells, whichever part of the page it was copied from.
    if (location.hash && location.hash !== "#cells") {
      location.replace("#cells");
    }
    document.getElementById("cells").scrollIntoView();
  }
}

warnIfStale();
document.querySelectorAll("button.copy").forEach(enableCopying);
const filters = document.getElementById("filters");
if (filters) enableFilters(filters);
