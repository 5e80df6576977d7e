import pytest

from callward.outcome.display import visible


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Şişli [bold] 日本 😀 C:\\a", "Şişli [bold] 日本 😀 C:\\a"),
        ("a\x1b[2J\r\n\x00\x9b", r"a\x1b[2J\r\n\x00\x9b"),
        ("ş\u202e\u200b\u2028\u00a0", r"ş\u202e\u200b\u2028\xa0"),
        ("\u3164\ufe0f\U000e0041\ud83d", r"\u3164\ufe0f\U000e0041\ud83d"),
    ],
)
def test_what_a_terminal_would_hide_or_obey_is_shown_as_an_escape(text, shown):
    assert visible(text) == shown
