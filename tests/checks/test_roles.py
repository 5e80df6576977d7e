import gzip
import json
from decimal import Decimal

import pytest

from callward.checks.roles import (
    MOST_LEAVES,
    REST,
    Leaf,
    Role,
    is_identifier_name,
    is_placeholder,
    leaves,
    role_of_name,
)
from tests.support.public_data import public_data

UUID = "6f1c2a90-7d34-4b1e-9a55-0c8e1f2b3d41"

EXAMPLES = {
    Role.SUBJECT: {
        "order_id": "W-1", "orderId": 7, "order-id": UUID, "ORDER_ID": "a", "orderIDs": ["a", "b"], "id": 7,
        "order": "A", "to": "ada", "recipients": ["ada@example.org"], "payee": "Ada Lovelace", "kime": "山田太郎",
        "branch": "feat", "issue_number": 4, "pullNumber": 4, "pull_request_id": 9, "issue": "BUG-12", "ticket": 2,
        "path": "my notes/a b", "file": "my notes.txt", "source": "docs/a.md", "url": "example.org", "name": "api",
        "hotel": "Le Marais Boutique", "product_code": "mug", "customer_name": "Ada Lovelace", "page_id": "p",
        "address": "ada@example.org", "email_address": "ada", "phone_number": "+90 555 000", "key": "colour",
        "order_to_cancel": "A", "to_account": "savings", "message_id": "m", "thread_ts": "1700.1",
        "siparis_no": "5", "siparişNumarası": "5", "müşteriId": 5, "MÜŞTERİ_NO": 5, "alıcı": "Ayşe Yılmaz",
        "alici": "ayse", "urun": "P-17", "ürün_kodu": "kupa", "ürünler": ["kupa"], "dosya_yolu": "a", "hesabı": "a",
        "widget": "W-1042", "gizmo": "ada@example.org", "whom": "TR33 0006 1005 1978 6457 8413 26", "where": "/tmp/a",
        "which": "#W123", "locator": "4WQ150", "注文": "P-17",
    },
    Role.AMOUNT: {
        "amount": 40, "refundAmount": "10.50", "amount_cents": 5, "qty": 1, "unit_price": 1.5, "num_seats": 2,
        "number_of_guests": 2, "total_baggages": 1, "amount_to_pay": 3, "card_amount": 3, "item_count": 3, "tip": 2,
        "miktar": 3, "tutar": 3, "iade_tutarı": "1.200,50", "ürün_adedi": 3, "kişi_sayısı": 2,
    },
    Role.TEXT: {
        "reason": "damaged", "note": "W-1042", "notes": "late", "subject": "Hi", "body_html": "<p>", "title": "P-17",
        "reason_for_refund": "late", "commit_message": "fix", "sql": "COMMIT", "code": "print(1)", "customer_note": "x",
        "address1": "14 Larkspur Close", "shipping_address": "Flat-2", "zip": 34000, "city": "Ankara",
        "açıklama": "geç", "aciklama": "geç", "iade_nedeni": "kırık", "teslimat_adresi": "No:5", "müşteri_notu": "x",
        "why": "it came broken", "なぜ": "商品が壊れていました", "issue": "the lid is cracked", "blob": "a" * 5000,
    },
    Role.MINTED: {
        "idempotency_key": UUID, "Idempotency-Key": "k", "request_id": "req-1", "requestId": 1, "X-Request-ID": "r",
        "client_request_id": "r", "clientToken": "t", "clientMutationId": "m", "nonce": "N-1", "dedup_id": "D-1",
        "correlation_id": UUID, "trace_id": UUID, "requested_at": "2030-03-01T10:00:00Z", "timestamp": 1900000000,
        "istek_no": "I-1", "istekKimliği": "I-1", "zaman_damgası": 1,
    },
    Role.OTHER: {
        "status": "in progress", "order_status": "S-1", "currency": "USD", "country_code": "TR", "depo": "A",
        "date": "next Monday", "send_at": "2030-03-01", "when": "2030-03-01", "to": "2030-03-05", "notify_user": True,
        "line": 4, "size": "A4", "paper": "A4", "mass": "10kg", "rating": 5, "tickets": 2, "unit": "kg", "tip": "iade",
        "payment_method_id": "pm_1", "card_id": "C-1", "payment_id": "P-1", "paid_with": "gift_card_123",
        "kart_no": "4111", "ödeme_yöntemi": "H-1", "sha": "a1b2c3d", "expectedHeadSha": "a1", "etag": "W-1",
        "version_id": "V-2", "commitID": "a1", "api_key": "K-1", "password": "P-17", "value": "P-17",
        "new_item_ids": ["I-2"], "reason_id": 3, "issue": "damaged", "order": "two large pizzas", "name": "Team Lunch",
        "recipient": "a@example.org,b@example.org", "email": "Ada <ada@example.org>", "ship_to": "14 Larkspur Close",
        "cc": ["bo@example.org"], "from_account": "A-1", "transaction_id": "T-1", "reference": "R-1", "gizmo": UUID,
    },
}  # fmt: skip


def roles(args):
    return {leaf.path: leaf.role for leaf in leaves(args)}


@pytest.mark.parametrize("role", Role)
def test_a_role_follows_from_the_name_and_the_value(role):
    found = {name: roles({"tenant_id": "t", name: value})[name] for name, value in EXAMPLES[role].items()}
    assert found == dict.fromkeys(found, role)


@pytest.mark.parametrize(("name", "value"), [("payment_id", "P-1"), ("transaction_id", 5), ("gizmo", UUID)])
def test_what_a_retry_might_change_is_a_subject_only_for_want_of_another(name, value):
    assert roles({name: value, "amount": 5})[name] is Role.SUBJECT
    assert roles({name: value, "order_id": "W-1"})[name] is Role.OTHER


@pytest.mark.parametrize("args", [{"payment_id": "credit_card_12"}, {"source": "tok_visa"}, {"card": {"id": "C-1"}}])
def test_a_means_of_payment_is_no_subject_even_alone(args):
    assert set(roles(args).values()) == {Role.OTHER}


def test_a_nested_name_is_read_with_its_parent():
    args = {
        "order": {"id": "W-1", "status": "open"},
        "request": {"id": "R-1", "order_id": "W-1"},
        "payment_methods": [{"id": "G-1", "amount": 5}],
        "address": {"name": "Ada", "line1": "B-12"},
        "label": {"name": "bug"},
    }
    assert roles(args) == {
        "order.id": Role.SUBJECT,
        "order.status": Role.OTHER,
        "request.id": Role.MINTED,
        "request.order_id": Role.SUBJECT,
        "payment_methods.id": Role.OTHER,
        "payment_methods.amount": Role.AMOUNT,
        "address.name": Role.TEXT,
        "address.line1": Role.TEXT,
        "label.name": Role.OTHER,
    }


def test_the_items_of_a_list_share_a_leaf_and_blanks_have_none():
    args = {"items": [{"sku": "a", "qty": 0}, {"sku": "b", "note": " "}], "to": None, "price": Decimal("1.5")}
    assert leaves(args) == [
        Leaf("items.sku", Role.SUBJECT, ("a", "b")),
        Leaf("items.qty", Role.AMOUNT, (0,)),
        Leaf("price", Role.AMOUNT, ("1.5",)),
    ]


def test_a_list_is_a_subject_only_if_every_item_is():
    assert roles({"things": ["P-17", "something like a mug"]}) == {"things": Role.TEXT}


def test_leaves_past_the_limit_become_one_digest_and_subjects_are_kept():
    args = {f"f{n}": n for n in range(1000)} | {"zone_owner": "ada"}
    found = leaves(args)
    assert (len(found), found[0].path, found[-1][:2]) == (MOST_LEAVES, "zone_owner", (REST, Role.OTHER))
    assert leaves(dict(reversed(args.items()))) == found
    assert leaves(args | {"f999": -1})[-1] != found[-1]


def test_long_paths_are_cut_and_stay_distinct():
    found = leaves({"a" * 100_000: {"order_id": 1}, "b" + "a" * 100_000: {"order_id": 2}, "": 3})
    assert [(len(leaf.path) <= 200, leaf.role) for leaf in found] == [(True, Role.SUBJECT)] * 2 + [(True, Role.OTHER)]


def test_a_name_alone_gives_a_role_or_leaves_it_to_the_call():
    names = ["order_id", "items.sku", "to", "amount", "street", "nonce", "sha", "payment_id", "gizmo"]
    expected = [Role.SUBJECT] * 3 + [Role.AMOUNT, Role.TEXT, Role.MINTED, Role.OTHER, None, None]
    assert [role_of_name(name) for name in names] == expected
    assert [name for name in names if is_identifier_name(name)] == ["order_id", "items.sku", "to", "payment_id"]


PLACEHOLDERS = [
    "<order_id>", "<ORDER-ID>", "<order id here>", "<orderId>", "<email>", "<user_id_1>", "#<order_id>", " {{id}} ",
    "{{ order.id }}", "{order_id}", "${ORDER_ID}", "YOUR_ID", "YOUR_API_KEY", "your_order_id", "ORDER_ID_HERE",
    "INSERT_ID_HERE", "[redacted]", "[REDACTED]", "[Customer Name]", "[order_id]", "<unknown>", "XXXXX", "...",
]  # fmt: skip
REAL = [
    "W-1042", "<abc@host>", "<1.2@mail.example.org>", "app/[id]/page.tsx", "[id]", "[...slug]", "[data-id]", "<div>",
    "<table>", "<input>", f"{{{UUID}}}", "{{cookiecutter.name}}/a.py", "${HOME}", "your-team", "yours", "replace-url",
    "enter_key", "input-placeholder", "your_name@example.org", "Ada <ada@example.org>", "[::1]", "[WIP]", "<@U123>",
    "{}", "", "..", "xx", 7, None,
]  # fmt: skip


def test_a_placeholder_is_told_from_a_real_value():
    assert [value for value in PLACEHOLDERS + REAL if is_placeholder(value)] == PLACEHOLDERS


def test_recorded_writes_are_about_their_records_and_never_their_means_of_payment():
    subjects = set()
    with gzip.open(public_data("conversations") / "tau-bench.jsonl.gz") as lines:
        for event in (event for line in lines for event in json.loads(line)["events"]):
            found = roles(event.get("arguments", {}))
            subjects |= {path for path, role in found.items() if role is Role.SUBJECT}
    assert {"order_id", "reservation_id", "user_id", "item_ids"} <= subjects
    assert not [path for path in subjects if "payment" in path or "address" in path or path.startswith("new_")]
