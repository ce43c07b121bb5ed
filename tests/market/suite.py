"""The market's own API tests. Run with `python -m tests.market.suite URL`."""

import argparse
import csv
import sys
import time
import traceback
import uuid

import httpx2

PASSWORD = "correct-horse-battery"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(64))
MISSING_ID = 999_999


class User:
    def __init__(self, api, email, tokens):
        self.api, self.email, self.id = api, email, tokens["user_id"]
        self.keep(tokens)

    def keep(self, tokens):
        self.access_token, self.refresh_token = tokens["access_token"], tokens["refresh_token"]

    def send(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.access_token}"} | (headers or {})
        return self.api.request(method, path, headers=headers, **options)


def expect(response, status=200):
    """Check the status, and return the body if it is JSON."""
    request = response.request
    assert response.status_code == status, f"{request.method} {request.url}: {response.status_code} {response.text}"
    return response.json() if response.content and "json" in response.headers["Content-Type"] else None


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def log_in(api, email, password=PASSWORD):
    return api.post("/auth/login", json={"email": email, "password": password})


def refresh(api, token):
    return api.post("/auth/refresh", json={"refresh_token": token})


def sign_up(api, role="buyer"):
    email = f"{unique(role)}@example.com"
    expect(api.post("/auth/register", json={"email": email, "password": PASSWORD, "name": f"Test {role}"}), 201)
    return User(api, email, expect(log_in(api, email)))


def add_address(user, **fields):
    address = {"recipient": "Ada Byron", "street": "12 Mill Lane", "city": "Leeds", "postcode": "LS1 4AB"}
    return expect(user.send("POST", "/addresses", json=address | fields), 201)


def add_product(seller, **fields):
    product = {"title": unique("Teapot"), "description": "Holds four cups.", "price_cents": 2000, "stock": 5}
    return expect(seller.send("POST", "/me/listings", json=product | fields), 201)


def add_to_cart(buyer, product, quantity=1):
    return expect(buyer.send("POST", "/cart/items", json={"product_id": product["id"], "quantity": quantity}))


def top_up(user, amount_cents, key=None):
    headers = {"Idempotency-Key": key or str(uuid.uuid4())}
    return user.send("POST", "/wallet/top-ups", headers, json={"amount_cents": amount_cents})


def check_out(buyer, address, key=None, **fields):
    headers = {"Idempotency-Key": key or str(uuid.uuid4())}
    return buyer.send("POST", "/checkout", headers, json={"address_id": address["id"]} | fields)


def place_order(buyer, product):
    add_to_cart(buyer, product)
    return expect(check_out(buyer, add_address(buyer)), 201)["orders"][0]


def balance(user):
    return expect(user.send("GET", "/wallet"))["balance_cents"]


def stock(api, product):
    return expect(api.get(f"/products/{product['id']}"))["stock"]


def test_sign_up_and_read_the_profile(api):
    user = sign_up(api)
    assert expect(user.send("GET", "/me")) == {"id": user.id, "email": user.email, "name": "Test buyer"}


def test_registration_is_validated(api):
    user = sign_up(api)
    expect(api.post("/auth/register", json={"email": user.email, "password": PASSWORD, "name": "Twin"}), 409)
    expect(api.post("/auth/register", json={"email": "not-an-email", "password": PASSWORD, "name": "Nobody"}), 422)


def test_credentials_are_required(api):
    expect(log_in(api, sign_up(api).email, "not-the-password"), 401)
    expect(api.get("/me"), 401)


def test_a_refresh_rotates_the_token(api):
    user = sign_up(api)
    first = user.refresh_token
    user.keep(expect(refresh(api, first)))
    assert expect(user.send("GET", "/me"))["id"] == user.id
    expect(refresh(api, first), 401)
    expect(refresh(api, user.refresh_token))


def test_log_out_everywhere(api):
    user = sign_up(api)
    expect(user.send("POST", "/auth/logout-all"), 204)
    expect(user.send("GET", "/me"), 401)
    expect(refresh(api, user.refresh_token), 401)


def test_change_the_password(api):
    user, new = sign_up(api), f"{PASSWORD}-2"
    user.keep(expect(user.send("POST", "/me/password", json={"current_password": PASSWORD, "new_password": new})))
    expect(user.send("GET", "/me"))
    expect(log_in(api, user.email), 401)
    expect(log_in(api, user.email, new))


def test_close_an_account(api):
    user = sign_up(api)
    expect(user.send("DELETE", "/me"), 204)
    expect(log_in(api, user.email), 401)


def test_register_a_webhook(api):
    seller, hook = sign_up(api, "seller"), {"url": "https://example.com/hooks/orders", "event": "order.paid"}
    created = expect(seller.send("POST", "/webhooks", json=hook), 201)
    assert expect(seller.send("GET", "/webhooks")) == [created]


def test_add_and_delete_an_address(api):
    user = sign_up(api)
    address = add_address(user)
    path = f"/addresses/{address['id']}"
    assert expect(user.send("GET", path)) == address
    expect(user.send("DELETE", path), 204)
    expect(user.send("GET", path), 404)


def test_a_new_default_address_takes_over(api):
    user = sign_up(api)
    add_address(user, is_default=True)
    add_address(user, city="York", is_default=True)
    assert [row["city"] for row in expect(user.send("GET", "/addresses")) if row["is_default"]] == ["York"]


def test_a_retried_top_up_is_credited_once(api):
    user, key = sign_up(api), str(uuid.uuid4())
    entry = expect(top_up(user, 1500, key), 201)
    assert expect(top_up(user, 1500, key), 201) == entry
    expect(top_up(user, 900, key), 409)
    assert expect(user.send("GET", "/wallet")) == {"balance_cents": 1500, "entries": [entry]}


def test_transfer_money(api):
    sender, friend = sign_up(api), sign_up(api)
    expect(top_up(sender, 1000), 201)
    expect(sender.send("POST", "/wallet/transfers", json={"recipient_id": friend.id, "amount_cents": 300}), 201)
    expect(sender.send("POST", "/wallet/transfers", json={"recipient_id": friend.id, "amount_cents": 5000}), 402)
    assert (balance(sender), balance(friend)) == (700, 300)


def test_a_listing_appears_in_the_catalogue(api):
    seller = sign_up(api, "seller")
    product = add_product(seller)
    assert expect(seller.send("GET", "/me/listings")) == [product]
    assert expect(api.get("/products", params={"q": product["title"], "limit": 10})) == [product]
    expect(api.get(f"/products/{MISSING_ID}"), 404)


def test_a_listing_needs_a_price(api):
    expect(
        sign_up(api, "seller").send("POST", "/me/listings", json={"title": "Gift", "price_cents": 0, "stock": 1}), 422
    )


def test_edit_a_product_with_its_etag(api):
    seller = sign_up(api, "seller")
    path = f"/products/{add_product(seller)['id']}"
    headers = {"If-Match": api.get(path).headers["ETag"]}
    expect(seller.send("PATCH", path, headers, json={"price_cents": 2400}))
    expect(seller.send("PATCH", path, headers, json={"price_cents": 1800}), 412)
    assert expect(api.get(path))["price_cents"] == 2400


def test_delete_listings(api):
    seller = sign_up(api, "seller")
    path = f"/products/{add_product(seller)['id']}"
    add_product(seller)
    expect(seller.send("DELETE", path, {"If-Match": api.get(path).headers["ETag"]}), 204)
    expect(api.get(path), 404)
    assert expect(seller.send("DELETE", "/me/listings")) == {"deleted": 1}


def test_upload_a_photo(api):
    seller = sign_up(api, "seller")
    path = f"/products/{add_product(seller)['id']}/photo"
    expect(api.get(path), 404)
    assert expect(seller.send("PUT", path, files={"file": ("teapot.png", PNG, "image/png")}))["size"] == len(PNG)
    photo = api.get(path)
    assert (photo.headers["Content-Type"], photo.content) == ("image/png", PNG)


def test_create_a_coupon(api):
    seller, fields = sign_up(api, "seller"), {"code": unique("SPRING"), "percent_off": 15, "max_uses": 10}
    coupon = expect(seller.send("POST", "/coupons", json=fields), 201)
    expect(seller.send("POST", "/coupons", json=fields), 409)
    assert expect(seller.send("GET", f"/coupons/{coupon['code']}")) == coupon
    assert expect(seller.send("GET", "/coupons")) == [coupon]


def test_fill_and_empty_the_cart(api):
    product, buyer = add_product(sign_up(api, "seller")), sign_up(api)
    add_to_cart(buyer, product)
    assert add_to_cart(buyer, product, 2)["quantity"] == 3
    assert expect(buyer.send("GET", "/cart"))["total_cents"] == 6000
    expect(buyer.send("DELETE", f"/cart/items/{product['id']}"), 204)
    assert expect(buyer.send("GET", "/cart"))["items"] == []


def test_a_retried_checkout_orders_once(api):
    product, buyer = add_product(sign_up(api, "seller")), sign_up(api)
    address, key = add_address(buyer), str(uuid.uuid4())
    add_to_cart(buyer, product, 2)
    receipt = expect(check_out(buyer, address, key), 201)
    assert expect(check_out(buyer, address, key), 201) == receipt
    assert len(expect(buyer.send("GET", "/orders"))) == 1
    assert stock(api, product) == 3


def test_checkout_needs_items_in_stock(api):
    product, buyer = add_product(sign_up(api, "seller"), stock=1), sign_up(api)
    address = add_address(buyer)
    expect(check_out(buyer, address), 409)
    add_to_cart(buyer, product, 2)
    expect(check_out(buyer, address), 409)


def test_a_coupon_gives_a_discount_until_it_is_used_up(api):
    seller, buyer, code = sign_up(api, "seller"), sign_up(api), unique("WELCOME")
    product, address = add_product(seller), add_address(buyer)
    expect(seller.send("POST", "/coupons", json={"code": code, "percent_off": 25, "max_uses": 1}), 201)
    add_to_cart(buyer, product)
    assert expect(check_out(buyer, address, coupon_code=code), 201)["orders"][0]["total_cents"] == 1500
    add_to_cart(buyer, product)
    expect(check_out(buyer, address, coupon_code=code), 409)


def test_pay_for_an_order_and_ship_it(api):
    seller, buyer = sign_up(api, "seller"), sign_up(api)
    path = f"/orders/{place_order(buyer, add_product(seller))['id']}"
    expect(top_up(buyer, 5000), 201)
    expect(buyer.send("POST", f"{path}/pay"))
    assert [order["status"] for order in expect(seller.send("GET", "/orders", params={"role": "seller"}))] == ["paid"]
    expect(seller.send("POST", f"{path}/ship", json={"tracking_number": "RM123456789GB"}))
    assert expect(buyer.send("GET", path))["status"] == "shipped"
    assert (balance(buyer), balance(seller)) == (3000, 2000)
    expect(buyer.send("POST", f"{path}/cancel"), 409)


def test_cancelling_refunds_and_restocks(api):
    product, buyer = add_product(sign_up(api, "seller")), sign_up(api)
    path = f"/orders/{place_order(buyer, product)['id']}"
    expect(top_up(buyer, 2000), 201)
    expect(buyer.send("POST", f"{path}/pay"))
    assert expect(buyer.send("POST", f"{path}/cancel"))["status"] == "cancelled"
    assert (balance(buyer), stock(api, product)) == (2000, 5)


def test_change_the_delivery_address(api):
    product, buyer = add_product(sign_up(api, "seller")), sign_up(api)
    path = f"/orders/{place_order(buyer, product)['id']}"
    office = add_address(buyer, street="3 Dock Road", city="Hull")
    expect(buyer.send("PATCH", path, json={"address_id": office["id"]}))
    assert "3 Dock Road" in expect(buyer.send("GET", path))["ship_to"]


def test_export_orders(api):
    product, buyer = add_product(sign_up(api, "seller")), sign_up(api)
    order = place_order(buyer, product)
    started = buyer.send("POST", "/exports", json={"role": "buyer"})
    expect(started, 202)
    path, deadline = started.headers["Location"], time.monotonic() + 10
    while expect(buyer.send("GET", path))["status"] != "done":
        assert time.monotonic() < deadline, "The export did not finish"
        time.sleep(0.05)
    download = buyer.send("GET", f"{path}/download")
    expect(download)
    assert [row["id"] for row in csv.DictReader(download.text.splitlines())] == [str(order["id"])]


def run(url):
    """Run every test in order. Raises AssertionError at the end if any failed."""
    tests = [test for name, test in globals().items() if name.startswith("test_")]
    failures = []
    with httpx2.Client(base_url=url, timeout=30) as api:
        for test in tests:
            try:
                test(api)
            except Exception:
                failures.append(f"FAILED {test.__name__}\n{traceback.format_exc()}")
    if failures:
        raise AssertionError("\n".join([*failures, f"{len(failures)} of {len(tests)} failed"]))
    return len(tests)


def main():
    parser = argparse.ArgumentParser(description="Test a running market.")
    parser.add_argument("url")
    try:
        print(f"{run(parser.parse_args().url)} passed")
    except AssertionError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
