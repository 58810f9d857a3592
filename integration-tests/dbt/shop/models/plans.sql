select * from raw.plans
