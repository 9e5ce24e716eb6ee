// Conveniences only: every page works without this script.
"use strict";

// The server writes and reads times in UTC. The reader sees and types them in their own zone.
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
const inOwnZone = (time) => new Date(time - time.getTimezoneOffset() * 60000).toISOString();
const WRITTEN_TIME = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/;
const moved = (text) =>
  text.replace(WRITTEN_TIME, (utc) => inOwnZone(new Date(`${utc.replace(" ", "T")}Z`)).slice(0, 19).replace("T", " "));
for (const time of document.querySelectorAll("time, svg title")) {
  time.textContent = time.matches(".ticks time") ? inOwnZone(new Date(time.dateTime)).slice(11, 16) : moved(time.textContent);
  if (time.title) time.title = moved(time.title).replace("UTC", timeZone);
}
const zoneNames = [...document.querySelectorAll("[data-zone]")];
for (const input of document.querySelectorAll("[type=datetime-local]")) {
  const utc = new Date(`${input.defaultValue}Z`);
  if (!isNaN(utc)) input.defaultValue = inOwnZone(utc).slice(0, input.defaultValue.length);
  input.form.addEventListener("formdata", ({ formData }) => {
    const typed = new Date(input.value);
    if (!isNaN(typed)) formData.set(input.name, typed.toISOString().slice(0, input.value.length));
  });
  zoneNames.push(...input.labels);
}
for (const name of zoneNames) name.textContent = name.textContent.replace("UTC", timeZone);

// The address becomes that of a plain page, so that neither reloading nor Back repeats a form or a
// message. A refused form's values stay with that entry of the history, and return with it.
const { address, refused } = document.body.dataset;
const formAt = (action) => [...document.forms].find((form) => form.getAttribute("action") === action);
const fieldsOf = (form) =>
  [...(form?.elements ?? [])].filter(({ name, type }) => name && type !== "password" && (type !== "hidden" || name === "shown"));
function draftOf(action) {
  const filled = fieldsOf(formAt(action)).filter((field) => field.type !== "checkbox" || field.checked);
  return { action, values: filled.map(({ name, value }) => [name, value]) };
}
let draft = history.state;
if (refused) {
  draft = draftOf(refused);
} else if (draft && performance.getEntriesByType("navigation")[0]?.type === "back_forward") {
  const values = new URLSearchParams(draft.values);
  for (const field of fieldsOf(formAt(draft.action))) {
    if (field.type === "submit") continue;
    if (field.type === "checkbox") field.defaultChecked = values.getAll(field.name).includes(field.value);
    else if (values.has(field.name)) field["defaultValue" in field ? "defaultValue" : "value"] = values.get(field.name);
    if (values.get(field.name)) field.closest("details")?.setAttribute("open", "");
  }
} else {
  draft = null;
}
history.replaceState(draft, "", address + location.hash);

// So do an edit form's, together with what it showed, which the browser would not restore.
for (const { form } of document.getElementsByName("shown")) {
  form.addEventListener("change", () => history.replaceState(draftOf(form.getAttribute("action")), ""));
  // Once it has been saved, Back shows what is stored: what the form showed is no longer so.
  form.addEventListener("submit", () => {
    form.autocomplete = "off";
    history.replaceState(null, "");
  });
}

for (const button of document.querySelectorAll("[data-copied]")) {
  const label = button.textContent;
  const text = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
    } catch {
      // Plain HTTP, and a frame that was not allowed it, have no clipboard API.
      getSelection().selectAllChildren(text);
      if (!document.execCommand("copy")) return;
    }
    button.textContent = button.dataset.copied;
    setTimeout(() => (button.textContent = label), 2000);
  });
}

for (const all of document.querySelectorAll("[data-select-all]")) {
  all.parentElement.hidden = false;
  all.addEventListener("change", () => {
    for (const box of all.form.querySelectorAll(".tick input")) box.checked = all.checked;
  });
}

for (const picker of document.querySelectorAll("[data-fills]")) {
  picker.parentElement.hidden = false;
  picker.addEventListener("change", () => {
    const [file] = picker.files;
    picker.setCustomValidity(file?.size > picker.dataset.mostBytes ? picker.dataset.tooLarge : "");
    if (!picker.reportValidity() || !file) return;
    const reader = new FileReader();
    reader.onload = () => (picker.form.elements[picker.dataset.fills].value = reader.result);
    reader.readAsDataURL(file);
  });
}
