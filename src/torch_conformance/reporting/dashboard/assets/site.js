// The pages are complete without this. It filters, copies commands and warns of an old run.
"use strict";

const DAY = 24 * 60 * 60 * 1000;
const STALE_AFTER = 2 * DAY;
const FIELDS = ["q", "backend", "filter"];
// The parameters that name a set of cells (see links.py), and how each is shown.
const SETS = {
  suite: "suite",
  model: "model",
  op: "blocked by",
  tool: "fails in",
  unblocks: "waiting for",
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

// "Mask R-CNN" is mask_rcnn, and torch.ops.aten.view.default is aten::view.
function loosely(text) {
  const dotted = text.toLowerCase().replaceAll("::", ".").replaceAll("torch.ops.", "");
  return dotted.replace(/\b(aten\.\w+)\.\w+/g, "$1");
}

const squashed = (text) => text.replace(/[-_]/g, "");

// A test for one word of the search. An op's whole name finds that op, and not longer ones.
function wordTest(word, tiles) {
  const isNamed = (tile) => tile.names.includes(word);
  if (tiles.some(isNamed)) return isNamed;
  const part = squashed(word);
  return (tile) => tile.text.includes(part);
}

// Reads the address into the form. Returns the sets that it names, and what this page lacks.
function readAddress(form) {
  const sets = JSON.parse(document.getElementById("sets")?.textContent ?? "{}");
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
    } else if (Object.hasOwn(sets[name] ?? {}, value)) {
      chosen.set(name, { value, cells: new Set(sets[name][value]) });
      continue;
    }
    unknown.push(`${name} “${value}”`);
  }
  return { chosen, unknown };
}

function enableFilters(form) {
  const groups = [...document.querySelectorAll("[data-group]")];
  const columns = [...document.querySelectorAll("[data-backend]")];
  const tiles = [...document.querySelectorAll("[data-flags]")].map((element) => {
    const text = loosely(element.title);
    return {
      element,
      text: squashed(text),
      names: text.match(/\b[a-z]\w*\.[a-z_]\w*/g) ?? [],
      flags: element.dataset.flags.split(" "),
      backend: element.parentElement.dataset.backend,
      row: element.closest("tr"),
      grid: element.closest(".grid"),
    };
  });
  const { chosen, unknown } = readAddress(form);
  const warning = document.getElementById("unknown");

  function apply() {
    const [query, backend, filter] = FIELDS.map((name) => form.elements[name].value);
    const words = loosely(query).split(/\s+/).filter(Boolean);
    const tests = words.map((word) => wordTest(word, tiles));
    const sets = [...chosen.values()];
    const shown = new Set();
    let count = 0;
    tiles.forEach((tile, position) => {
      const matches =
        unknown.length === 0 &&
        (!backend || tile.backend === backend) &&
        (!filter || tile.flags.includes(filter)) &&
        sets.every((set) => set.cells.has(position)) &&
        tests.every((test) => test(tile));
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
    for (const group of groups) group.hidden = !shown.has(group);
    for (const cell of columns) cell.hidden = !shown.has(cell.dataset.backend);
    form.querySelector("output").value = count < tiles.length ? `${count} of ${tiles.length}` : "";
    document.getElementById("nothing").hidden = count > 0 || tiles.length === 0;
    warning.hidden = unknown.length === 0;
    warning.textContent = `Unknown ${unknown.join(", ")}: this page has none. The link may be for another night.`;
  }

  function changed() {
    unknown.length = 0;
    apply();
    const fields = FIELDS.map((name) => [name, form.elements[name].value]);
    const sets = [...chosen].map(([name, set]) => [name, set.value]);
    const address = new URL(location);
    address.search = new URLSearchParams([...fields, ...sets].filter(([, value]) => value));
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
    if (!location.hash) document.getElementById("cells").scrollIntoView();
  }
}

warnIfStale();
document.querySelectorAll("button.copy").forEach(enableCopying);
const filters = document.getElementById("filters");
if (filters) enableFilters(filters);
