from playwright.sync_api import expect

from cxr_demo.reporting.metric_summary import summarize_metrics
from tests.support.browser import open_tab


def test_evidence_opens_with_the_summary_and_folds_the_tables(page, analyzer):
    open_tab(page, "Evidence")
    first_heading = next(iter(summarize_metrics(analyzer.metrics)))
    expect(page.get_by_text(first_heading).first).to_be_in_viewport()
    expect(page.locator("#evidence-tab details table:visible")).to_have_count(0)
    page.locator("#evidence-tab details:has(table) > summary").first.click()
    expect(page.locator("#evidence-tab details table:visible").first).to_be_visible()
