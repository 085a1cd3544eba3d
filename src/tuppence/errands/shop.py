"""The errands' tools: a made-up shop. Its one write is logged beside the task's workspace."""

from pathlib import Path

from tuppence import ToolError, current_call, tool

ORDERS = {
    311: (7, "KETTLE-2", 1, 38.40, "delivered"),
    312: (9, "LAMP-5", 2, 91.00, "shipped"),
    318: (4, "MUG-1", 6, 47.70, "cancelled"),
    325: (12, "RUG-8", 1, 215.25, "delivered"),
    330: (9, "CLOCK-3", 1, 26.10, "processing"),
    347: (15, "VASE-6", 3, 64.35, "lost"),
    352: (4, "STOOL-4", 2, 118.80, "shipped"),
    366: (12, "TRAY-9", 4, 53.60, "cancelled"),
}
CUSTOMERS = {
    4: ("Harbour Cafe", "orders@harbour.example", "Bergen"),
    7: ("Mill Lane School", "office@mill-lane.example", "Leeds"),
    9: ("Hotel Alameda", "compras@alameda.example", "Porto"),
    12: ("Studio Nord", "post@studio-nord.example", "Hamburg"),
    15: ("Lakeside Clinic", "desk@lakeside.example", "Geneva"),
}
STOCK = {
    "KETTLE-2": 0,
    "LAMP-5": 17,
    "MUG-1": 240,
    "RUG-8": 0,
    "CLOCK-3": 33,
    "VASE-6": 58,
    "STOOL-4": 21,
    "TRAY-9": 76,
}


def log_of(workspace: Path) -> Path:
    return workspace.with_suffix(".writes")


@tool(effect="read")
def get_order(order_id: int) -> dict[str, object]:
    """Look up an order: its customer, item, total and status."""
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    fields = ("customer_id", "sku", "quantity", "total_usd", "status")
    return {"order_id": order_id, **dict(zip(fields, ORDERS[order_id], strict=True))}


@tool(effect="read")
def get_customer(customer_id: int) -> dict[str, object]:
    """Look up a customer's name, e-mail address and city."""
    if customer_id not in CUSTOMERS:
        raise ToolError(f"There is no customer {customer_id}.")
    return dict(zip(("name", "email", "city"), CUSTOMERS[customer_id], strict=True))


@tool(effect="read")
def check_stock(sku: str) -> dict[str, object]:
    """Look up how many units of a SKU are in stock."""
    if sku.upper() not in STOCK:
        raise ToolError(f"There is no SKU {sku}.")
    return {"sku": sku.upper(), "units_in_stock": STOCK[sku.upper()]}


@tool
def refund_order(order_id: int) -> str:
    """Refund an order in full."""
    total = get_order(order_id)["total_usd"]
    with log_of(current_call().workspace).open("a") as log:
        log.write(f"{order_id}\n")
    return f"Refunded ${total:.2f} for order {order_id}."
