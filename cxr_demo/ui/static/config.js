// Settings from the server. See `render_page` in ui/blocks.py.

export const config = JSON.parse(document.querySelector("#cxr").dataset.config);
