// Runs before the rest of the page has loaded, so it repeats until the charts exist.
const siteSelect = document.getElementById("site");
let retryTimer;

function showSelectedSite() {
  clearTimeout(retryTimer);
  for (const fragment of document.querySelectorAll("[data-site]")) fragment.hidden = fragment.dataset.site !== siteSelect.value;
  for (const label of document.querySelectorAll(".site-name")) label.textContent = siteSelect.selectedOptions[0].text;
  const chartDocument = window.Bokeh?.documents?.[0];
  document.body.classList.toggle("charts-pending", !chartDocument?.is_idle);
  if (!chartDocument?.is_idle) {
    retryTimer = setTimeout(showSelectedSite, 30);
    return;
  }
  for (const [name, columns] of Object.entries(siteData[siteSelect.value])) {
    const source = chartDocument.get_model_by_name(name);
    const numbers = Object.entries(columns).map(([key, text]) => [key, text.split(" ").map(Number)]);
    if (source) source.data = { time: source.data.time, ...Object.fromEntries(numbers) };
  }
}

siteSelect.addEventListener("change", showSelectedSite);
if (siteSelect.selectedIndex > 0) showSelectedSite();
