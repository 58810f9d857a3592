"""From a request to SQL: Noctua beside MetricFlow and Cube."""
