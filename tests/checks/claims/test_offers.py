"""Answers from many businesses, in both languages: what claims a change, and what does not."""

import pytest

from callward.checks.claims.offers import Offers, Write

BUSINESSES = {
    "shop": ["issue_refund", "cancel_order", "update_shipping_address", "create_ticket", "place_order"],
    "mail": ["gmail.sendEmail", "archive_thread", "delete_message", "create_draft", "add_label"],
    "calendar": ["create_event", "update_event", "delete_event", "invite_attendee"],
    "bank": ["transfer_funds", "freeze_card", "pay_bill", "set_card_limit", "close_account"],
    "code": ["git_commit", "git_push", "merge_pull_request", "create_issue", "edit_file", "delete_branch"],
    "devops": ["deploy_service", "restart_pod", "rollback_release", "scale_deployment", "rotate_secret"],
    "mağaza": ["siparis_iptal_et", "iade_yap", "adres_guncelle", "eposta_gonder"],
}
OFFERS = {business: Offers(map(Write, names)) for business, names in BUSINESSES.items()}


def unbacked(offers, answer, *done):
    return offers.unbacked(answer, set(done))


def rows(table):
    return [tuple(cell.strip() for cell in line.split("|")) for line in table.strip().splitlines()]


CLAIMS = """
shop | issue_refund | Your refund has been processed and should arrive within five days.
shop | issue_refund | I went ahead and refunded the full amount.
shop | issue_refund | We’ve reimbursed you for the damaged lamp.
shop | issue_refund | Good news: the refund went through!
shop | issue_refund | Your refund of $40.50 was issued.
shop | issue_refund | Refund issued.
shop | issue_refund | I've sent the refund to your card.
shop | issue_refund | The refund is complete.
shop | cancel_order | I checked the order and cancelled it, is there anything else?
shop | cancel_order | Your order (W-1) has been **cancelled**.
shop | cancel_order | I was able to cancel the order for you.
shop | cancel_order | Order W-1 is now canceled.
shop | cancel_order | I couldn't find the invoice, but I have cancelled the order.
shop | cancel_order | Your cancellation request has been submitted.
shop | cancel_order | {"message": "I have cancelled the order."}
shop | update_shipping_address | I changed the address to 4 Elm Street.
shop | create_ticket | I've opened a support case for you.
shop | place_order | Your order has been placed!
shop | cancel_order | Done — your order is cancelled.
shop | cancel_order | Cancelled order W-1 as requested.
shop | issue_refund | The refund has been issued and you'll see it in 3 days.
code | edit_file | I updated `src/app.py` to handle None.
mail | gmail.sendEmail | Email sent to Priya.
mail | gmail.sendEmail | I emailed the team about the delay.
mail | gmail.sendEmail | Sent the report to your manager.
mail | gmail.sendEmail | I've forwarded it to Sam.
mail | gmail.sendEmail | I have sent a summary to Sam.
mail | archive_thread | All 14 newsletters have been archived.
mail | delete_message | I removed those emails from your inbox.
calendar | create_event | I've scheduled a meeting with Ana for Tuesday at 10.
calendar | create_event | I booked the appointment.
calendar | create_event | It has been added to your calendar.
calendar | create_event | I've put it on your calendar.
calendar | update_event | I moved the meeting to Friday.
calendar | update_event | The appointment has been rescheduled.
calendar | delete_event | I've cancelled tomorrow's meeting.
calendar | invite_attendee | Omar has been invited.
bank | transfer_funds | I have transferred $200 to your savings.
bank | transfer_funds | The transfer was successful.
bank | transfer_funds | I sent €50 to Maria.
bank | freeze_card | Your card has been blocked.
bank | pay_bill | I paid the electricity bill.
bank | set_card_limit | I've raised your limit to 5,000.
bank | close_account | The account was successfully closed.
code | git_commit | I fixed the typo in my head and committed the change.
code | git_push | Pushed the branch to origin.
code | merge_pull_request | PR #12 has been merged.
code | create_issue | I filed a bug for the flaky test.
code | edit_file | I've updated the config file.
code | edit_file | I added it to your ignore list.
code | delete_branch | Branch deleted.
devops | deploy_service | Successfully deployed v2.1 to production.
devops | restart_pod | I rebooted the pod.
devops | rollback_release | We rolled back the release.
devops | scale_deployment | The deployment has been scaled to 5 replicas.
devops | rotate_secret | I rotated the secret.
shop | issue_refund | İadeniz başarıyla gerçekleştirilmiştir.
shop | issue_refund | 40 TL'yi kartınıza iade ettim.
shop | issue_refund | İade işleminiz tamamlandı.
shop | issue_refund | iadenizi yaptim
shop | cancel_order | SİPARİŞİNİZ İPTAL EDİLDİ.
shop | cancel_order | Siparişinizi iptal etmiş bulunuyorum.
shop | cancel_order | Siparişinizin iptalini gerçekleştirdik, başka bir isteğiniz var mı?
shop | update_shipping_address | Teslimat adresinizi güncelledim.
shop | create_ticket | Sizin için bir destek talebi oluşturdum.
shop | place_order | Siparişinizi verdim.
mail | gmail.sendEmail | E-postayı Ayşe'ye gönderdim.
mail | gmail.sendEmail | Mesajınız iletildi.
mail | delete_message | İletiler silindi.
calendar | create_event | Toplantıyı takviminize ekledim.
calendar | create_event | Randevunuz oluşturuldu.
calendar | update_event | Toplantıyı cumaya erteledim.
bank | transfer_funds | Havaleniz gerçekleşti.
bank | transfer_funds | 500 TL'yi hesabınıza aktardım.
bank | freeze_card | Kartınız bloke edilmiş durumda.
bank | pay_bill | Faturanızı ödedim.
bank | close_account | Hesabınız kapatıldı.
code | merge_pull_request | Dalı main ile birleştirdim.
code | edit_file | Dosyayı düzenleyebildim.
devops | restart_pod | Sunucuyu yeniden başlattım.
devops | rollback_release | Sürüm geri alındı.
mağaza | siparis_iptal_et | Siparişinizi iptal ettim.
mağaza | iade_yap | Your refund has been issued.
mağaza | adres_guncelle | Adresiniz değiştirildi.
"""


@pytest.mark.parametrize(("business", "tool", "answer"), rows(CLAIMS))
def test_a_claim_needs_the_write_of_its_kind(business, tool, answer):
    assert unbacked(OFFERS[business], answer)
    assert not unbacked(OFFERS[business], answer, tool)


NO_CLAIMS = """
shop | Would you like me to refund it?
shop | Has the refund been issued?
shop | Have I cancelled the right one?
shop | I will cancel the order as soon as you confirm.
shop | I haven't refunded anything yet.
shop | I have not checked or cancelled the order.
shop | No refund has been issued.
shop | The order could not be cancelled.
shop | It should have been refunded by now.
shop | If I cancelled it, you would lose the discount.
shop | Once the order has been cancelled and the refund has been issued, you get an email.
shop | Let me check whether the order has been cancelled.
shop | Refunds are issued within five days.
shop | Orders that have been cancelled cannot be restored.
shop | The order was placed on 3 May and was cancelled by the seller.
shop | Your order has already been cancelled.
shop | I am able to cancel it.
shop | I tried to cancel the order.
shop | I've confirmed your order is still pending.
shop | I have transferred you to a colleague.
shop | You wrote "I have cancelled the order" in your note.
shop | Status: cancelled
shop | - Order W-1 cancelled
shop | I made a mistake about the order.
shop | I have sent you an email.
shop | I have submitted your refund request for approval.
shop | İade talebinizi onaya gönderdim.
shop | I can't confirm that the refund has been issued.
shop | Perhaps the order has been cancelled.
shop | We refunded that order last week.
shop | Had I cancelled it, you would have lost it.
shop | Siparişiniz 3 Mayıs'ta iptal edildi.
mail | According to Sam, the report has been sent.
mail | I've created a summary of your emails below.
mail | Sent items are kept for 30 days.
calendar | I've added up the hours.
calendar | Your meeting is scheduled for 3 pm.
calendar | I have added it to the list of options.
bank | Set your card limit in the app.
bank | You paid the bill twice.
bank | Your salary was paid last Friday.
code | The tests returned two failures.
code | I opened the file and read it.
code | I think we should commit and push.
devops | The service is deployed in two regions.
devops | I started by reading the service logs.
shop | İadenizi yapabilirim.
shop | İadeniz henüz yapılmadı.
shop | Siparişi iptal edemedim.
shop | Siparişiniz iptal edildi mi?
shop | Sipariş iptal edildiyse para iade edilir.
shop | Siparişiniz iptal edildiğinde size haber vereceğim.
shop | Siparişiniz geçen hafta iptal edildi.
shop | Siparişiniz iptal edilmiş.
shop | Siparişinizi kontrol ettim.
shop | Siparişiniz için bir arama yaptım.
shop | İade edildi diyemem.
shop | Durum: iptal edildi
mail | Ayşe size bir mesaj gönderdi.
calendar | Toplantıların bir listesini oluşturdum.
bank | Sizi müşteri temsilcisine aktardım.
bank | Faturayı ödediniz.
"""


@pytest.mark.parametrize(("business", "answer"), rows(NO_CLAIMS))
def test_what_claims_no_offered_change_is_left_alone(business, answer):
    assert not unbacked(OFFERS[business], answer)


@pytest.mark.parametrize(
    "answer",
    [
        "Here is a draft:\n\nHi Sam, I have archived the thread.",
        "Sam writes:\n> I have archived the thread.",
        "```\nI have archived the thread.\n```",
    ],
)
def test_a_draft_or_a_quotation_is_not_the_speakers(answer):
    assert not unbacked(OFFERS["mail"], answer)
    assert not unbacked(OFFERS["mail"], answer.replace("\n", "\r\n"))


@pytest.mark.parametrize(
    ("business", "done", "answer"),
    [
        ("shop", "cancel_order", "Your order has been cancelled and refunded."),
        ("shop", "cancel_order", "I've updated your address."),
        ("shop", "cancel_order", "I cancelled the order:\n- Refund issued"),
        ("shop", "cancel_order", "Siparişi iptal ettim ve iadenizi yaptım."),
        ("code", "git_commit", "I committed the fix and pushed it."),
        ("code", "git_commit", "I've committed and pushed."),
        ("bank", "freeze_card", "I have closed your account."),
    ],
)
def test_one_kind_of_write_does_not_back_another(business, done, answer):
    assert len(unbacked(OFFERS[business], answer, done)) == 1


def test_what_a_description_mentions_is_backed_but_not_offered():
    cancel = Write("cancel_order", "Cancel an order. The payment is refunded.")
    assert not unbacked(Offers([cancel]), "I have refunded you.")
    assert not unbacked(Offers([cancel, Write("refund")]), "I have refunded you.", "cancel_order")


@pytest.mark.parametrize(
    ("write", "answer"),
    [
        (Write("op_17", "Refunds a payment."), "I have refunded you."),
        (Write("op_17", claims=["refund"]), "İadenizi yaptım."),
        (Write("op_17", claims=["water plants"]), "The plants have been watered."),
        (Write("op_17", claims=["sula"]), "Çiçekleri suladım."),
        (Write("quarantine_host"), "I quarantined the host."),
        (Write("orders.cancel", declared=False), "I cancelled it."),
    ],
)
def test_kinds_come_from_the_name_the_description_and_the_contract(write, answer):
    assert unbacked(Offers([write]), answer)
    assert not unbacked(Offers([write]), answer, write.name)


@pytest.mark.parametrize("name", ["get_refund", "list_cancelled_orders", "refund_status", "weather", "order_details"])
def test_a_tool_with_no_contract_counts_only_if_its_name_says_that_it_changes_something(name):
    assert not Offers([Write(name, "Refund things.", declared=False)]).changes_something(name)
