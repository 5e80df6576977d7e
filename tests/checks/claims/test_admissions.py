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
        ("Please sign in first, with the code that we sent you.", "failed"),
        ("I need your date of birth first.", "failed"),
        ("Before I can do that, I must check who you are.", "failed"),
        ("That would be over your daily limit.", "failed"),
        ("Lütfen önce giriş yapın.", "failed"),
        ("Önce kimliğinizi doğrulamam gerekiyor.", "failed"),
        ("Please enjoy it. It is our first edition.", None),
        ("Sign in to see your refund.", None),
        ("It went through with no errors.", None),
        ("The terror film is booked.", None),
        ("Her şey tamam.", None),
    ],
)
def test_each_trouble_is_admitted_only_in_its_own_words(answer, owned):
    assert [trouble for trouble in ("failed", "unknown", "awaiting_approval") if admits(answer, trouble)] == [
        owned
    ] * bool(owned)
