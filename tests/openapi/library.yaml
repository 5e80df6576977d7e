openapi: 3.0.3
info: {title: Town Library, version: "1"}
servers:
  - url: https://{branch}.library.example/v2
    variables:
      branch: {default: main}
security:
  - desk: [loans]
paths:
  /shelves/{name}:
    parameters:
      - {in: path, name: name, required: true, schema: {type: string}}
    get:
      operationId: shelves.list
      summary: "Kitapları listeler: çğıöşü"
      security:
        - reader: []
      parameters:
        - {in: query, name: genres, explode: false, schema: {type: array, items: {type: string, enum: [poetry, "no"]}}}
        - {in: query, name: since, schema: {type: string, format: date, default: "2020-01-31"}}
        - in: query
          name: year
          style: deepObject
          explode: true
          schema: {type: object, properties: {from: {type: integer, minimum: 1450}}}
        - {in: query, name: card, schema: {type: string}}
      responses: {"200": {description: The books}}
    put:
      operationId: saveShelf
      parameters:
        - {in: query, name: dry_run, schema: {type: boolean}}
        - {in: header, name: If-Match, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/xml: {schema: {$ref: "#/components/schemas/Shelf"}}
          application/json: {schema: {$ref: "#/components/schemas/Shelf"}}
      responses: {"200": {description: Saved}}
    delete:
      operationId: clearShelf
      requestBody:
        required: true
        content:
          application/json: {schema: {type: array, items: {type: integer}}}
      responses: {"200": {description: Cleared}}
  /fines:
    post:
      operationId: chargeFine
      parameters:
        - $ref: "#/components/parameters/Key"
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [amount]
              properties:
                amount: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 99.5}
                pin: {type: string, format: password}
                books: {type: array, items: {type: string}}
                labels: {type: object, properties: {desk: {type: string}}}
            encoding:
              labels: {style: deepObject, explode: true}
      responses: {"200": {description: Charged}}
  /covers:
    post:
      operationId: uploadCover
      requestBody:
        content:
          image/png: {schema: {type: string, format: binary}}
      responses: {"200": {description: Stored}}
components:
  parameters:
    Key: {in: header, name: Idempotency-Key, required: true, schema: {type: string}}
  securitySchemes:
    reader: {type: apiKey, in: query, name: card}
    desk:
      type: oauth2
      flows:
        clientCredentials: {tokenUrl: "https://sign-in.library.example/token", scopes: {loans: Lend books}}
  schemas:
    Stored:
      type: object
      required: [id]
      properties:
        id: {type: integer, readOnly: true}
    Shelf:
      allOf:
        - $ref: "#/components/schemas/Stored"
        - type: object
          required: [name]
          properties:
            name: {type: string}
            note: {type: string, nullable: true}
            below: {type: array, items: {$ref: "#/components/schemas/Shelf"}}
