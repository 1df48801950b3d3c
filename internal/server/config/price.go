package config

// Rates are in dollars for a million tokens.
type Rates struct {
	Input          *float64 `toml:"input"`
	CachedInput    *float64 `toml:"cached_input"`
	CacheWrite     *float64 `toml:"cache_write"`
	CacheWriteHour *float64 `toml:"cache_write_1h"`
	Output         *float64 `toml:"output"`
	Reasoning      *float64 `toml:"reasoning"`
}

// A Price is a model's.
type Price struct {
	Rates
	LongContext *LongContext `toml:"long_context"`
}

// LongContext is the price of a whole call whose input has more tokens than Above.
type LongContext struct {
	Rates
	Above int64 `toml:"above"`
}
