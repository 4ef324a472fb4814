-- +goose Up

-- The audit trail: every close, reopening, invoice, withdrawal and adjustment, as JSON. Rows are only added.
CREATE TABLE gputoll.book_entries (
    seq   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    month text NOT NULL,
    data  text NOT NULL
);
CREATE INDEX book_entries_by_month ON gputoll.book_entries (month, seq);

-- What statements held of a month until it was reopened.
CREATE TABLE gputoll.reopened_statements (
    month    text   NOT NULL,
    revision bigint NOT NULL,
    format   text   NOT NULL,
    data     bytea  NOT NULL,
    PRIMARY KEY (month, revision, format)
);
