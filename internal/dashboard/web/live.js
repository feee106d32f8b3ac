// Fetches the page again, and changes only the nodes that differ, so that scroll position, focus and selection stay.
function patch(old, fresh) {
	if (old.nodeName === "DETAILS") fresh.open = old.open;
	if (old.isEqualNode(fresh)) return;
	if (!old.cloneNode().isEqualNode(fresh.cloneNode())) return old.replaceWith(fresh);
	const have = [...old.childNodes], want = [...fresh.childNodes];
	want.forEach((node, i) => i < have.length ? patch(have[i], node) : old.append(node));
	have.slice(want.length).forEach(node => node.remove());
}

async function refresh() {
	if (!document.hidden) {
		const response = await fetch(location.href).catch(() => null);
		const text = response?.ok && await response.text().catch(() => null);
		if (text) patch(document.querySelector("main"), new DOMParser().parseFromString(text, "text/html").querySelector("main"));
		document.getElementById("stale").hidden = Boolean(text);
	}
	setTimeout(refresh, 3000);
}
setTimeout(refresh, 3000);
