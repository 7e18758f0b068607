from html.parser import HTMLParser

import pytest

from nnklcpp._display import page

LABEL = '"><b>联通 & co</b>'


def test_text_stays_text_in_every_block(tmp_path):
    blocks = [
        page.heading(LABEL),
        page.paragraph(LABEL),
        page.bullets([LABEL]),
        page.table([LABEL], [[LABEL]]),
        page.figures([page.figure(LABEL, page.bars([LABEL], {LABEL: [0.2], "old": [0.1]}))]),
        page.heat_map([LABEL], [LABEL], [[2.0]]),
    ]
    body = page.report(LABEL, LABEL, blocks, is_alarm=True)
    text = page.write_page(tmp_path / "report.html", LABEL, body)
    assert (tmp_path / "report.html").read_text("utf-8") == text

    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = texts.append
    parser.feed(text)
    assert "b" not in tags
    assert texts.count(LABEL) == 13


def test_a_path_of_another_type_is_refused():
    with pytest.raises(TypeError, match="path must be the name of the file"):
        page.write_page(3, "title", page.paragraph("text"))
