// The dialog of API snippets. The server's address is only known in the browser.

import { ROOT_URL } from "./api.js";
import { queryAll, queryOne } from "./dom.js";

export function initializeApiDialog() {
  const dialog = queryOne("#api-dialog");
  for (const button of queryAll(".open-api-dialog")) button.onclick = () => dialog.showModal();
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  for (const snippet of queryAll(".snippet", dialog)) {
    const code = queryOne("code", snippet);
    code.textContent = code.textContent.replaceAll("SERVER_URL", ROOT_URL);
    const copyButton = queryOne("button", snippet);
    copyButton.hidden = !navigator.clipboard; // The Clipboard API needs a secure context.
    copyButton.onclick = async () => {
      await navigator.clipboard.writeText(code.textContent);
      copyButton.textContent = "Copied";
    };
    copyButton.onblur = () => (copyButton.textContent = "Copy");
  }
}
