package config

// A Provider is a named model provider, or the changes to a default one.
type Provider struct {
	API        string            `toml:"api"`
	URL        string            `toml:"url"`
	KeyEnv     string            `toml:"key_env"`
	KeyHeader  string            `toml:"key_header"`
	Headers    map[string]string `toml:"headers"`
	HeadersEnv map[string]string `toml:"headers_env"` // the variable that holds each one's value

	Cloud   string `toml:"cloud"`
	Region  string `toml:"region"`
	Project string `toml:"project"`
	Profile string `toml:"profile"`

	Model        string            `toml:"model"`
	Models       map[string]string `toml:"models"`
	ContextSize  int64             `toml:"context_size"`
	ContextSizes map[string]int64  `toml:"context_sizes"`

	Fallbacks     []string  `toml:"fallbacks"`
	RetryTime     Duration  `toml:"retry_time"`
	AnswerTimeout Duration  `toml:"answer_timeout"`
	Tenants       *[]string `toml:"tenants"` // besides the operator's; by default, all
}

// variables returns the names of those from which the provider takes secrets.
func (p Provider) variables() []string {
	names := []string{p.KeyEnv}
	for _, name := range p.HeadersEnv {
		names = append(names, name)
	}
	return names
}
