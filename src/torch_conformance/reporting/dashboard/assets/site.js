// The pages are complete without this. It filters, and compares the run's age with the clock.
"use strict";

const DAY = 24 * 60 * 60 * 1000;
const STALE_AFTER = 2 * DAY;
const FIELDS = ["q", "backend", "filter"];

function warnIfStale() {
  const age = Date.now() - Date.parse(document.querySelector(".masthead time").dateTime);
  const banner = document.getElementById("stale");
  banner.querySelector("span").textContent = Math.floor(age / DAY);
  banner.hidden = age < STALE_AFTER;
}

function enableFilters(form) {
  const groups = [...document.querySelectorAll("[data-group]")];
  const columns = [...document.querySelectorAll("[data-backend]")];
  const tiles = [...document.querySelectorAll("[data-flags]")].map((element) => ({
    element,
    text: element.title.toLowerCase(),
    flags: element.dataset.flags.split(" "),
    backend: element.parentElement.dataset.backend,
    row: element.closest("tr"),
    grid: element.closest(".grid"),
  }));

  function apply() {
    const [query, backend, filter] = FIELDS.map((name) => form.elements[name].value);
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const shown = new Set();
    let count = 0;
    for (const tile of tiles) {
      const matches =
        (!backend || tile.backend === backend) &&
        (!filter || tile.flags.includes(filter)) &&
        words.every((word) => tile.text.includes(word));
      // Its neighbours stay, dimmed, as context; the keyboard skips it.
      tile.element.classList.toggle("dimmed", !matches);
      if (matches) {
        tile.element.removeAttribute("tabindex");
        shown.add(tile.row).add(tile.grid).add(tile.backend);
        count += 1;
      } else {
        tile.element.tabIndex = -1;
      }
    }
    for (const group of groups) group.hidden = !shown.has(group);
    for (const cell of columns) cell.hidden = !shown.has(cell.dataset.backend);
    form.querySelector("output").value = count < tiles.length ? `${count} of ${tiles.length}` : "";
    document.getElementById("nothing").hidden = count > 0 || tiles.length === 0;
  }

  function remember() {
    const address = new URL(location);
    for (const name of FIELDS) {
      const { value } = form.elements[name];
      if (value) address.searchParams.set(name, value);
      else address.searchParams.delete(name);
    }
    history.replaceState(null, "", address);
  }

  const asked = new URLSearchParams(location.search);
  for (const name of FIELDS) form.elements[name].value = asked.get(name) ?? "";
  if (form.elements.backend.selectedIndex < 0) form.elements.backend.selectedIndex = 0;
  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    apply();
    remember();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== form.elements.q) {
      event.preventDefault();
      form.elements.q.focus();
    }
  });
  if (asked.size) apply();
}

warnIfStale();
const filters = document.getElementById("filters");
if (filters) enableFilters(filters);
