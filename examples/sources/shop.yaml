openapi: 3.1.0
info:
  title: Shop API
  version: "2.4"
  description: Products, stock, orders, shipments, refunds and customers of an online shop.
servers:
  - url: https://shop.example.com/v2
security:
  - token: []

paths:
  /products:
    get:
      operationId: listProducts
      summary: List products
      description: Returns the products on sale, newest first. Pass `q` to search titles and descriptions.
      tags: [products]
      parameters:
        - {name: q, in: query, description: Text to search for., schema: {type: string}}
        - {name: category, in: query, description: Only products in this category., schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of products.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Product"}}
                  next_cursor: {type: [string, "null"]}
    post:
      operationId: createProduct
      summary: Create a product
      tags: [products]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [title, price]
              properties:
                title: {type: string}
                description: {type: string}
                category: {type: string}
                price: {type: number, minimum: 0, description: The price in the shop's currency.}
      responses:
        "201": {$ref: "#/components/responses/Product"}
  /products/{sku}:
    parameters:
      - $ref: "#/components/parameters/sku"
    get:
      operationId: getProduct
      summary: Get a product
      tags: [products]
      responses:
        "200": {$ref: "#/components/responses/Product"}
    patch:
      operationId: updateProduct
      summary: Update a product
      description: Changes a product's title, description, category or price.
      tags: [products]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                title: {type: string}
                description: {type: string}
                category: {type: string}
                price: {type: number, minimum: 0}
      responses:
        "200": {$ref: "#/components/responses/Product"}
    delete:
      operationId: deleteProduct
      summary: Delete a product
      description: Removes the product and its reviews for good. Past orders keep their copy of it.
      tags: [products]
      responses:
        "204": {description: Deleted.}
  /products/{sku}/reviews:
    parameters:
      - $ref: "#/components/parameters/sku"
    get:
      operationId: listProductReviews
      summary: List a product's reviews
      tags: [products]
      parameters:
        - {name: stars, in: query, description: Only reviews with this rating., schema: {type: integer, minimum: 1, maximum: 5}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The reviews, newest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: integer}
                    stars: {type: integer}
                    text: {type: string}
                    author: {$ref: "#/components/schemas/CustomerSummary"}
                    created_at: {type: string, format: date-time}
  /products/{sku}/stock:
    parameters:
      - $ref: "#/components/parameters/sku"
    get:
      operationId: getStock
      summary: Get stock levels
      description: Tells how many units of a product are available in each warehouse.
      tags: [inventory]
      responses:
        "200": {$ref: "#/components/responses/Stock"}
    post:
      operationId: adjustStock
      summary: Adjust stock
      description: Adds units to a warehouse's inventory after a delivery, or writes damaged ones off.
      tags: [inventory]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [warehouse, quantity]
              properties:
                warehouse: {type: string, enum: [leeds, lyon, gdansk]}
                quantity: {type: integer, description: Units to add; negative to take away.}
                reason: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Stock"}

  /orders:
    get:
      operationId: listOrders
      summary: List orders
      tags: [orders]
      parameters:
        - {name: status, in: query, description: Only orders with this status., schema: {$ref: "#/components/schemas/OrderStatus"}}
        - {name: since, in: query, description: Only orders placed on or after this day., schema: {type: string, format: date}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Orders"}
    post:
      operationId: createOrder
      summary: Place an order
      tags: [orders]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [customer_id, lines]
              properties:
                customer_id: {type: integer}
                lines:
                  type: array
                  items:
                    type: object
                    required: [sku, quantity]
                    properties:
                      sku: {type: string}
                      quantity: {type: integer, minimum: 1}
                coupon: {type: string, description: A discount code.}
                shipping_address: {$ref: "#/components/schemas/Address"}
      responses:
        "201": {$ref: "#/components/responses/Order"}
  /orders/{order_id}:
    parameters:
      - $ref: "#/components/parameters/order_id"
    get:
      operationId: getOrder
      summary: Get an order
      tags: [orders]
      responses:
        "200": {$ref: "#/components/responses/Order"}
    patch:
      operationId: updateOrder
      summary: Update an order
      description: Changes the shipping address or the gift note of an order that has not shipped yet.
      tags: [orders]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                shipping_address: {$ref: "#/components/schemas/Address"}
                gift_note: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Order"}
  /orders/{order_id}/cancel:
    parameters:
      - $ref: "#/components/parameters/order_id"
    post:
      operationId: cancelOrder
      summary: Cancel an order
      description: Stops an order that has not shipped yet and releases its payment.
      tags: [orders]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                reason: {type: string, enum: [customer, fraud, out_of_stock]}
      responses:
        "200": {$ref: "#/components/responses/Order"}
  /orders/{order_id}/invoice:
    parameters:
      - $ref: "#/components/parameters/order_id"
    get:
      operationId: getInvoice
      summary: Get an order's invoice
      tags: [payments]
      responses:
        "200":
          description: The invoice.
          content:
            application/json:
              schema:
                type: object
                properties:
                  number: {type: string}
                  issued_on: {type: string, format: date}
                  net: {$ref: "#/components/schemas/Money"}
                  tax: {$ref: "#/components/schemas/Money"}
                  pdf_url: {type: string, format: uri}
  /orders/{order_id}/refunds:
    parameters:
      - $ref: "#/components/parameters/order_id"
    get:
      operationId: listRefunds
      summary: List an order's refunds
      tags: [payments]
      responses:
        "200":
          description: The refunds.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Refund"}}
    post:
      operationId: createRefund
      summary: Refund an order
      description: Pays money back to the customer's original payment method.
      tags: [payments]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                amount: {type: number, description: How much to refund. The default is the whole order.}
                reason: {type: string, enum: [damaged, late, unwanted]}
      responses:
        "201":
          description: The refund.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Refund"}
  /orders/{order_id}/shipment:
    parameters:
      - $ref: "#/components/parameters/order_id"
    get:
      operationId: trackShipment
      summary: Track an order's shipment
      description: Tells where the parcel is and when it should arrive.
      tags: [shipping]
      responses:
        "200": {$ref: "#/components/responses/Shipment"}
    post:
      operationId: createShipment
      summary: Ship an order
      description: Books a carrier, prints the shipping label and marks the order as shipped.
      tags: [shipping]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [service]
              properties:
                service: {type: string, enum: [standard, express, overnight]}
      responses:
        "201": {$ref: "#/components/responses/Shipment"}
  /orders/{order_id}/tracking:
    parameters:
      - $ref: "#/components/parameters/order_id"
    get:
      operationId: getTrackingNumber
      summary: Get an order's tracking number
      deprecated: true
      tags: [shipping]
      responses:
        "200":
          description: The tracking number.
          content:
            application/json:
              schema: {type: object, properties: {tracking_number: {type: string}}}

  /customers:
    get:
      operationId: searchCustomers
      summary: Search customers
      description: Finds customers by name or email address.
      tags: [customers]
      parameters:
        - {name: email, in: query, schema: {type: string, format: email}}
        - {name: name, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The customers that match.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/CustomerSummary"}}
    post:
      operationId: createCustomer
      summary: Create a customer
      tags: [customers]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, email]
              properties:
                name: {type: string}
                email: {type: string, format: email}
                phone: {type: string}
      responses:
        "201": {$ref: "#/components/responses/Customer"}
  /customers/{customer_id}:
    parameters:
      - $ref: "#/components/parameters/customer_id"
    get:
      operationId: getCustomer
      summary: Get a customer
      tags: [customers]
      responses:
        "200": {$ref: "#/components/responses/Customer"}
    delete:
      operationId: deleteCustomer
      summary: Delete a customer
      description: Erases the customer's account and personal data. This cannot be undone.
      tags: [customers]
      responses:
        "204": {description: Deleted.}
  /customers/{customer_id}/orders:
    parameters:
      - $ref: "#/components/parameters/customer_id"
    get:
      operationId: listCustomerOrders
      summary: List a customer's orders
      tags: [customers]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Orders"}

  /coupons:
    post:
      operationId: createCoupon
      summary: Create a coupon
      description: Makes a discount code that customers can enter at checkout.
      tags: [marketing]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [code, percent_off]
              properties:
                code: {type: string}
                percent_off: {type: integer, minimum: 1, maximum: 100}
                expires_on: {type: string, format: date}
      responses:
        "201":
          description: The coupon.
          content:
            application/json:
              schema:
                type: object
                properties:
                  code: {type: string}
                  percent_off: {type: integer}
                  expires_on: {type: [string, "null"], format: date}
  /reports/sales:
    get:
      operationId: getSalesReport
      summary: Get a sales report
      description: Sums up revenue and names the best-selling products of a period.
      tags: [reports]
      parameters:
        - {name: period, in: query, required: true, schema: {type: string, enum: [day, week, month, year]}}
      responses:
        "200":
          description: The report.
          content:
            application/json:
              schema:
                type: object
                properties:
                  revenue: {$ref: "#/components/schemas/Money"}
                  order_count: {type: integer}
                  best_sellers:
                    type: array
                    items:
                      type: object
                      properties:
                        sku: {type: string}
                        title: {type: string}
                        units_sold: {type: integer}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    sku: {name: sku, in: path, required: true, description: "The product's code, such as MUG-204.", schema: {type: string}}
    order_id: {name: order_id, in: path, required: true, description: The order's number., schema: {type: integer}}
    customer_id: {name: customer_id, in: path, required: true, description: The customer's number., schema: {type: integer}}
    limit: {name: limit, in: query, description: How many results to return., schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
    cursor: {name: cursor, in: query, description: The `next_cursor` of the page before., schema: {type: string}}
  responses:
    Product:
      description: The product.
      content: {application/json: {schema: {$ref: "#/components/schemas/Product"}}}
    Order:
      description: The order.
      content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
    Orders:
      description: A page of orders, newest first.
      content:
        application/json:
          schema:
            type: object
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Order"}}
              next_cursor: {type: [string, "null"]}
    Customer:
      description: The customer.
      content:
        application/json:
          schema:
            allOf:
              - $ref: "#/components/schemas/CustomerSummary"
              - type: object
                properties:
                  phone: {type: [string, "null"]}
                  address: {$ref: "#/components/schemas/Address"}
                  loyalty:
                    type: object
                    properties:
                      tier: {type: string, enum: [bronze, silver, gold]}
                      points: {type: integer}
    Stock:
      description: The stock levels.
      content:
        application/json:
          schema:
            type: object
            properties:
              sku: {type: string}
              available: {type: integer, description: Units that can be sold now.}
              warehouses:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    available: {type: integer}
                    reserved: {type: integer}
    Shipment:
      description: The shipment.
      content:
        application/json:
          schema:
            type: object
            properties:
              id: {type: string}
              carrier: {type: string}
              tracking_number: {type: string}
              estimated_delivery: {type: string, format: date}
              label_url: {type: string, format: uri}
              events:
                type: array
                items:
                  type: object
                  properties:
                    time: {type: string, format: date-time}
                    location: {type: string}
                    message: {type: string}
  schemas:
    Money:
      type: object
      properties:
        amount: {type: number}
        currency: {type: string, description: An ISO 4217 code.}
    Address:
      type: object
      properties:
        street: {type: string}
        city: {type: string}
        postcode: {type: string}
        country: {type: string}
    CustomerSummary:
      type: object
      properties:
        id: {type: integer}
        name: {type: string}
        email: {type: string, format: email}
    OrderStatus:
      type: string
      enum: [pending, paid, shipped, delivered, cancelled]
    Product:
      type: object
      properties:
        sku: {type: string}
        title: {type: string}
        description: {type: string}
        category: {type: string}
        price: {$ref: "#/components/schemas/Money"}
        weight_grams: {type: integer}
        rating:
          type: object
          properties:
            average: {type: number}
            count: {type: integer}
    Order:
      type: object
      properties:
        id: {type: integer}
        status: {$ref: "#/components/schemas/OrderStatus"}
        placed_at: {type: string, format: date-time}
        customer: {$ref: "#/components/schemas/CustomerSummary"}
        lines:
          type: array
          items:
            type: object
            properties:
              sku: {type: string}
              title: {type: string}
              quantity: {type: integer}
        total: {$ref: "#/components/schemas/Money"}
        shipping_address: {$ref: "#/components/schemas/Address"}
    Refund:
      type: object
      properties:
        id: {type: string}
        amount: {$ref: "#/components/schemas/Money"}
        reason: {type: string}
        created_at: {type: string, format: date-time}
