// Conveniences only: every page works without this script.
"use strict";

if (document.body.dataset.address) {
  history.replaceState(null, "", document.body.dataset.address);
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
    for (const box of document.getElementsByName(all.dataset.selectAll)) box.checked = all.checked;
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
