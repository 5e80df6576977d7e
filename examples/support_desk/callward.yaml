# The desk's whole policy. The agent's prompt enforces none of it.
name: support-desk

x-signed-in: &signed_in
  name: signed_in
  require: '"verify_code" in history.done'
  message:
    en: Please sign in first, with the code that we sent you.
    tr: Lütfen önce size gönderdiğimiz kodla giriş yapın.

tools:
  verify_code:
    effect: read
    python: desk_shop:verify_code
    sources:
      code: [user] # the model may not guess one
    limits:
      - {max: 5, per: caller, window: 3600}

  list_orders:
    effect: read
    python: desk_shop:list_orders
    rules: [*signed_in]

  refundable_amounts:
    effect: read
    python: desk_shop:refundable_amounts
    internal: true

  refund:
    effect: write
    python: desk_shop:refund
    subject: [order_id]
    facts:
      refundable: {tool: refundable_amounts}
    rules:
      - *signed_in
      - name: own_order
        field: order_id
        require: args.order_id in facts.refundable
        message:
          en: That order is not on your account.
          tr: Bu sipariş hesabınızda kayıtlı değil.
      - name: paid_for
        field: amount
        require: args.amount <= facts.refundable[args.order_id]
        message:
          en: That is more than is left to refund on this order.
          tr: Bu tutar, siparişte iade edilebilecek tutardan fazla.
    sources:
      order_id: [user, list_orders.order_id]
    limits:
      - sum: args.amount
        max: 500
        per: caller
        window: 86400
        message:
          en: I can refund at most 500 a day.
          tr: Günde en fazla 500 iade edebilirim.
      - max: 3
        per: conversation
        message:
          en: I can make at most three refunds in one conversation.
          tr: Bir görüşmede en fazla üç iade yapabilirim.
    approval: args.amount > 100
    approvers: approver.attributes.role == "manager" && approver.id != caller.id
    on_approval: run # though the customer has left
    match: [order_id, amount]
