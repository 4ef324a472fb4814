package costapi

// ShowbackRoute shares a month's total among end users or tags.
const ShowbackRoute = "/api/v1/statements/{month}/showback"

// NoExchangeRate is why spend at a provider that is to be charged has no amount.
const NoExchangeRate = "no exchange rate"
