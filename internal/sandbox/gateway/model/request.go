package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file lists what a request to each provider may hold: what the pinned CLIs send. The rest could
// have the provider reach the network or run code, read what others have stored on the operator's
// account, or cost more than the meter sees.

// webSearch is the provider's own search, which takes a query, and so any data, to the whole web.
func webSearch(_ value, in scope) *violation {
	if !in.search {
		return &violation{what: `a web search, which needs the network policy "public",`}
	}
	return nil
}

// modelName allows one name, which it notes. With a second, the provider might read another than the one that is priced and allowed.
func modelName(v value, in scope) *violation {
	name := v.parse()
	if *in.model != "" || name.Str == "" || name.Str != asName(name.Str) {
		return &violation{what: fmt.Sprintf("the model %.40q", name.String())}
	}
	*in.model = strings.Clone(name.Str)
	return nil
}

// dataURL allows a file that is in the request itself. The provider would fetch any other.
func dataURL(v value, _ scope) *violation {
	if !strings.HasPrefix(string(v), `"data:`) {
		return &violation{what: "a URL other than a data URL"}
	}
	return nil
}

func openAIRequest() rule {
	own := kinds{}.and("function", "custom")
	tools := list(kinds{
		"namespace":   fields{"tools": list(own.by("type"))}.among(),
		"tool_search": kinds{}.and("client").by("execution"),
		"web_search":  webSearch,
	}.and("function", "custom", "local_shell").by("type"))
	content := list(kinds{
		"input_image": fields{"image_url": dataURL}.only("type", "detail"),
		"input_audio": fields{"audio_url": dataURL}.only("type"),
	}.and("input_text", "output_text", "encrypted_content").by("type"))
	message, output, withTools := fields{"content": content}.among(), fields{"output": content}.among(), fields{"tools": tools}.among()
	reasoning := fields{"mode": oneOf("standard")}.among()
	items := list(whole(kinds{
		"":        kinds{"user": message, "assistant": message, "system": message, "developer": message}.by("role"), // With no role, it is a reference.
		"message": message, "agent_message": message, "reasoning": ownReasoning,
		"function_call_output": output, "custom_tool_call_output": output,
		"additional_tools": withTools, "tool_search_output": withTools,
		"configuration_update": fields{"reasoning": reasoning}.only("type", "id", "internal_chat_message_metadata_passthrough"),
	}.and(
		"function_call", "custom_tool_call", "local_shell_call", "tool_search_call", "web_search_call",
		"compaction", "compaction_trigger", "context_compaction",
	).by("type")))
	return fields{
		"model": modelName, "input": items, "tools": tools, "tool_choice": list(own.by("type")),
		"reasoning": reasoning, "service_tier": oneOf("auto", "default", "flex"), "store": oneOf("false"),
		"background": oneOf("false"), // Its reply would come later, when no meter sees the cost.
	}.only(
		"instructions", "parallel_tool_calls", "text", "include", "stream", "stream_options",
		"prompt_cache_key", "prompt_cache_options", "client_metadata", "max_output_tokens", "temperature", "top_p",
	)
}

// whole refuses an item that has an id but no content, which OpenAI might resolve from the account's stored data.
func whole(item rule) rule {
	bare := fields{}.only("type", "id", "role", "status")
	return func(v value, in scope) *violation {
		if bare(v, in) == nil && v.parse().Get("id").Exists() {
			return &violation{what: fmt.Sprintf("an item of the type %.40q that is only an id", v.parse().Get("type").Str)}
		}
		return item(v, in)
	}
}

// ownReasoning notes reasoning that is not encrypted, as other servers send it. OpenAI would look that up by its id, and so is not sent it.
func ownReasoning(v value, in scope) *violation {
	if v.parse().Get("id").Exists() && v.parse().Get("encrypted_content").Str == "" {
		*in.bareReasoning = true
	}
	return nil
}

// completionsExtensions are the fields for sampling and thinking that other servers than OpenAI's take, and that agents send to those.
var completionsExtensions = []string{
	"top_k", "min_p", "repetition_penalty", "repeat_penalty", "cache_prompt", "usage", "vl_high_resolution_images", "tool_stream",
	"thinking", "enable_thinking", "preserve_thinking", "thinking_budget", "chat_template_kwargs",
	"reasoning", "reasoning_format", "reasoning_split", "include_reasoning", "promptCacheKey", "reasoningSummary", "textVerbosity",
}

// completionsRequest allows what OpenAI's reference has for text and the client's tools, since any agent may send it.
func completionsRequest() rule {
	tools := list(kinds{}.and("function", "custom").by("type"))
	link := func(v value, in scope) *violation {
		if v.isString() {
			return dataURL(v, in)
		}
		return fields{"url": dataURL}.only("detail")(v, in)
	}
	// Some servers go by a part's members, whatever its type.
	part := fields{
		"image_url": link, "video_url": link, "audio_url": link,
		"input_audio": fields{"data": inline}.only("format"), "file": fields{"file_data": inline}.only("filename"),
	}.only("type", "text", "refusal", "thinking", "signature", "cache_control", "prompt_cache_breakpoint")
	message := fields{"content": list(part), "tools": tools, "audio": oneOf()}.among() // "audio" names a stored reply.
	return distinct(fields{
		"model": completionsModel, "messages": list(message), "tools": tools, "tool_choice": list(kinds{}.and("function", "custom", "allowed_tools").by("type")),
		"web_search_options": webSearch, "n": oneOf("1"), "modalities": list(oneOf("text")), "store": oneOf("false"),
		"service_tier": oneOf("auto", "default", "flex"), "reasoning": fields{"mode": oneOf("standard")}.among(),
		"stream": oneOf("true", "false"), "stream_options": distinct(fields{}.only("include_usage", "include_obfuscation")),
		// Others could replace the template, which is code.
		"chat_template_kwargs": fields{}.only("thinking", "enable_thinking", "preserve_thinking", "clear_thinking", "thinking_budget", "reasoning_effort"),
	}.only(slices.Concat(completionsExtensions, []string{
		"max_tokens", "max_completion_tokens", "temperature", "top_p", "frequency_penalty", "presence_penalty", "seed", "stop", "logit_bias",
		"logprobs", "top_logprobs", "response_format", "prediction", "reasoning_effort", "verbosity", "parallel_tool_calls", "functions", "function_call",
		"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "user", "safety_identifier", "metadata",
	})...))
}

// searchModel matches the models of OpenAI, OpenRouter and Perplexity that search the web without being asked.
var searchModel = regexp.MustCompile(`(?i)-search-(preview|api)|:online\b|(^|/)sonar\b`)

func completionsModel(v value, in scope) *violation {
	if searchModel.MatchString(v.parse().Str) && !in.search {
		return webSearch(v, in)
	}
	return modelName(v, in)
}

// inline allows base64 or a data URL. Some servers take any other URL in their place.
func inline(v value, in scope) *violation {
	if v.isString() && !strings.Contains(v.parse().Str, ":") {
		return nil
	}
	return dataURL(v, in)
}

// distinct refuses an object that repeats a name, of which the gateway and the provider might read different copies.
func distinct(object rule) rule {
	return func(v value, in scope) *violation {
		if found := object(v, in); found != nil {
			return found
		}
		seen := make(map[string]bool)
		for name := range v.members() {
			if seen[name] || len(seen) == maxFields {
				return &violation{path: fmt.Sprintf(".%.40s", name), what: "a repeated or surplus field"}
			}
			seen[name] = true
		}
		return nil
	}
}

// maxFields is more than any allowlist has. Null members pass those under any name.
const maxFields = 200

func anthropicRequest() rule {
	tool := kinds{"web_search_20250305": webSearch}.and("", "custom").by("type")
	media := fields{"source": kinds{}.and("base64", "text").by("type")}.among()
	change := fields{"tool": kinds{"tool_definition": fields{"definition": tool}.among()}.and("tool_reference").by("type")}.among()
	results := list(kinds{"image": media, "document": media}.and("text", "search_result", "tool_reference").by("type"))
	blocks := list(kinds{
		"image": media, "document": media, "tool_addition": change, "tool_removal": change,
		"tool_result": fields{"content": results}.among(),
	}.and("text", "search_result").by("type"))
	// The model's own blocks come back as they were sent, of whatever type. None names a file.
	replies := list(fields{"source": oneOf(), "file_id": oneOf()}.among())
	message := fields{"content": blocks}.among()
	return fields{
		"messages": list(kinds{"user": message, "system": message, "assistant": fields{"content": replies}.among()}.by("role")),
		"system":   blocks, "model": modelName, "tools": list(tool),
		"service_tier": oneOf("auto", "standard_only"), "speed": oneOf("standard"),
	}.only(
		"max_tokens", "stream", "metadata", "tool_choice", "thinking", "output_config", "output_format",
		"context_management", "cache_control", "stop_sequences", "temperature", "top_k", "top_p",
	)
}

func googleRequest() rule {
	content := fields{"parts": list(fields{
		"functionResponse": fields{"parts": list(fields{}.only("inlineData"))}.among(),
	}.only("text", "thought", "thoughtSignature", "inlineData", "functionCall", "mediaResolution", "partMetadata"))}.only("role")
	return fields{
		"contents": list(content), "systemInstruction": content,
		"tools":       list(fields{"googleSearch": webSearch}.only("functionDeclarations")),
		"serviceTier": oneOf("standard", "flex"),
	}.only("generationConfig", "toolConfig", "safetySettings")
}
