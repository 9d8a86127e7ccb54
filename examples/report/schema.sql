create table orders (
    id bigint primary key,
    customer text not null,
    cents bigint not null,
    placed_on date not null
);

create table statements (
    month date,
    customer text,
    cents bigint not null,
    primary key (month, customer)
);
