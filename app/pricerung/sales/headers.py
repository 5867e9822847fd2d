"""Which column holds what: the usual headers, and the user's mapping over them."""

import re
import unicodedata
from dataclasses import dataclass, field

from pricerung.errors import InputError
from pricerung.sales.options import Columns, Constant

# For each role, the better header comes first. They are compared as `plain` spells them.
_USUAL = {
    "date": "date salesdate saledate transactiondate orderdate invoicedate businessdate "
    "calendardate createdat transactiontimestamp timestamp datetime soldat weekstart "
    "weekstartdate weekstarting weekcommencing weekending weekenddate weekendingdate monthyear "
    "yearmonth yearweek transdate weekof datum fecha 日付 "
    "day period week weeknumber month ds t time",
    "product": "product sku lineitemsku productid productcode productsku itemid itemcode "
    "itemnumber itemno itemnbr skuid skucode variantsku stockcode upc ean gtin barcode plu "
    "article articlenumber artikelnummer artikelnr artikel produkt produit producto 商品コード",
    "name": "productname itemname lineitemname producttitle item description "
    "productdescription itemdescription 商品名",
    "store": "store storeid storecode storenumber storeno storenum storenbr storename location "
    "locationid locationname shop shopid branch outlet site retailer filiale magasin tienda 店舗",
    "category": "category productcategory categoryname productcategoryname itemcategory "
    "categoryid productgroup department dept kategorie warengruppe categorie categoria",
    "units": "units quantity qty unitssold quantitysold qtysold lineitemquantity unitsales "
    "salesunits salesqty salesquantity netquantity itemssold netitemssold sold menge anzahl "
    "quantityordered qtyordered quantite cantidad 数量 volume salesvolume demand",
    "price": "price unitprice lineitemprice sellingprice sellprice saleprice salesprice "
    "shelfprice priceperunit itemprice priceeach retailprice averageprice avgprice preis "
    "avgunitprice averageunitprice einzelpreis vkpreis prix precio 単価",
    "regular_price": "regularprice baseprice normalprice",
    "revenue": "revenue netsales netrevenue salesvalue salesamount salesrevenue linetotal "
    "lineamount turnover totalsales totalprice totalamount umsatz sales amount total spend",
    "gross_revenue": "grosssales grossrevenue",
    "cost": "cost unitcost costprice costperunit costperitem itemcost purchaseprice "
    "costeach averagecost avgcost wholesaleprice cogs costofgoods totalcost kosten "
    "einkaufspreis ekpreis cout coste costo",
    "promo": "promo promotion onpromo onpromotion ispromo promoflag promotionflag promoted "
    "onsale deal ondeal feat feature featured display disp mailer tpronly aktion",
    "stock": "stock stockonhand onhand inventory stocklevel closingstock instock bestand",
    "stockout": "stockout outofstock oos soldout isstockout",
    "receipt": "receipt receiptid receiptno receiptnumber transactionid transactionno orderid "
    "orderno ordernumber invoice invoiceno invoiceid invoicenumber basketid ticketid",
    "void": "void voided isvoid cancelled canceled cancelledat canceledat financialstatus "
    "orderstatus transactionstatus eventtype transactiontype status",
}
_ROLE_AND_RANK = {
    header: (role, rank)
    for role, headers in _USUAL.items()
    for rank, header in enumerate(headers.split())
}
_MANY = ("promo", "void")
# Roles whose cells may look like numbers, but must keep their spelling.
CODES = ("date", "product", "name", "store", "category", "receipt")


def plain(header: str) -> str:
    """`Unit Price (€)`, `unit_price` and `unit_price_eur` alike become `unitprice`."""
    bare = re.sub(r"(\s[(\[][^()\[\]]*[)\]]|[ _](?i:usd|eur|gbp|jpy))$", "", header[:200])
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare).lower()))


def role_of(header: str) -> str | None:
    return _ROLE_AND_RANK.get(plain(header), (None, 0))[0]


@dataclass
class Roles:
    """The headers of one table by role."""

    single: dict[str, str] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)
    # For promo, void, factors and ignore.
    many: dict[str, list[str]] = field(default_factory=dict)
    # Roles that the user's mapping gave, which are never second-guessed.
    mapped: set[str] = field(default_factory=set)

    def __contains__(self, role: str) -> bool:
        return role in self.single or role in self.constants

    def by_header(self) -> dict[str, str]:
        listed = {header: role for role, headers in self.many.items() for header in headers}
        return listed | {header: role for role, header in self.single.items()}


def assign_roles(headers: list[str], mapping: Columns, inherited: Columns) -> Roles:
    """The mapping first, then what fits of an earlier upload's, then the usual headers."""
    roles = Roles(many={role: [] for role in (*_MANY, "factors", "ignore")})
    _apply(mapping, headers, roles, strict=True)
    _apply(inherited, headers, roles, strict=False)
    taken = roles.by_header()
    usual = [(*_ROLE_AND_RANK[plain(h)], h) for h in headers if h not in taken and role_of(h)]
    for role, _, header in sorted(usual, key=lambda found: found[1]):
        if role in _MANY and role not in roles.mapped:
            roles.many[role].append(header)
        elif role not in roles.mapped:
            roles.single.setdefault(role, header)
    _settle(roles, headers)
    return roles


def _apply(mapping: Columns, headers: list[str], roles: Roles, *, strict: bool) -> None:
    for role, given in mapping:
        if given is None or (role in roles.mapped and role not in ("factors", "ignore")):
            continue
        if isinstance(given, Constant):
            roles.constants[role] = given.value
            roles.mapped.add(role)
            continue
        for wanted in given if isinstance(given, list) else [given]:
            header = _find(wanted, headers)
            other = roles.by_header().get(header or "")
            if strict and header is None:
                raise InputError(
                    f"The mapping names {wanted!r} as {role}, but there is no such column.",
                    f"The columns are {listing(headers)}.",
                    column=wanted,
                )
            if strict and other not in (None, role):
                raise InputError(f"{wanted!r} is mapped as {other} and as {role}.", column=wanted)
            if header is not None and other is None:
                roles.mapped.add(role)
                if role in roles.many:
                    roles.many[role].append(header)
                else:
                    roles.single[role] = header
        if given == [] and role in _MANY:
            roles.mapped.add(role)


def _find(wanted: str, headers: list[str]) -> str | None:
    if wanted in headers:
        return wanted
    key = plain(wanted)
    return next((header for header in headers if key and plain(header) == key), None)


def _settle(roles: Roles, headers: list[str]) -> None:
    """Headers whose meaning depends on the others."""
    single = roles.single
    free = {plain(header): header for header in headers if header not in roles.by_header()}

    def move(old: str, new: str) -> None:
        if old in single and old not in roles.mapped and new not in roles:
            single[new] = single.pop(old)

    move("name", "product")
    if "discounts" not in free and "gross_revenue" not in roles.mapped:
        # With no discounts beside it, gross may mean with tax.
        move("gross_revenue", "revenue")
        single.pop("gross_revenue", None)
    move("gross_revenue", "revenue")
    if "revenue" not in roles:
        move("regular_price", "price")
    if "price" in roles and plain(single.get("revenue", "")) == "sales":
        move("revenue", "units")
    if "price" in roles and "units" not in roles and "sales" in free:
        single["units"] = free["sales"]
    if plain(single.get("units", "")) == "lineitemquantity":
        # In Shopify's export, Name is the order and Total is the whole order's.
        if "name" in free:
            single.setdefault("receipt", free["name"])
        if "revenue" not in roles.mapped:
            single.pop("revenue", None)


def listing(names: list[str], most: int = 12) -> str:
    shown = ", ".join(name[:60] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
