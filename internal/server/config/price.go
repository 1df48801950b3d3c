package config

// A Price is a model's, in dollars for a million tokens.
type Price struct {
	Input          *float64 `toml:"input"`
	CachedInput    *float64 `toml:"cached_input"`
	CacheWrite     *float64 `toml:"cache_write"`
	CacheWriteHour *float64 `toml:"cache_write_1h"`
	Output         *float64 `toml:"output"`
	Reasoning      *float64 `toml:"reasoning"`

	// LongContext is the price of a whole call whose input has more tokens than its Above.
	LongContext *Price `toml:"long_context"`
	Above       int64  `toml:"above"`
}
