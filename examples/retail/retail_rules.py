"""The rules that pair two lists, which reads better in Python than in CEL.

Each parameter is filled by name: `order`, `variants` and `customer` are facts, and the others are the call's arguments.
"""


def replacements_in_stock(item_ids, new_item_ids, variants):
    pairs = zip(item_ids, new_item_ids, strict=True)
    return all(new in variants[old] and variants[old][new]["available"] for old, new in pairs)


def balance_covers_difference(item_ids, new_item_ids, payment_method_id, order, variants, customer):
    method = customer["payment_methods"][payment_method_id]
    paid = {line["item_id"]: line["price"] for line in order["items"]}
    difference = sum(variants[old][new]["price"] - paid[old] for old, new in zip(item_ids, new_item_ids, strict=True))
    return method["source"] != "gift_card" or method["balance"] >= round(difference, 2)
