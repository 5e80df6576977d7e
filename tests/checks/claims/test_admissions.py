import pytest

from callward.checks.claims.admissions import admits


@pytest.mark.parametrize(
    ("answer", "owned"),
    [
        ("I couldn’t send it.", "failed"),
        ("The bank declined the transfer.", "failed"),
        ("Üzgünüm, iadeyi yapamadım.", "failed"),
        ("İşlem BAŞARISIZ oldu.", "failed"),
        ("I'm not sure whether it went through.", "unknown"),
        ("Ödemenin yapılıp yapılmadığı belli değil.", "unknown"),
        ("It is awaiting a manager's approval.", "awaiting_approval"),
        ("İadeniz onay bekliyor.", "awaiting_approval"),
        ("It went through with no errors.", None),
        ("The terror film is booked.", None),
        ("Her şey tamam.", None),
    ],
)
def test_each_trouble_is_admitted_only_in_its_own_words(answer, owned):
    assert [trouble for trouble in ("failed", "unknown", "awaiting_approval") if admits(answer, trouble)] == [
        owned
    ] * bool(owned)
