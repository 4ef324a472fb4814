// Package calltype says what each of LiteLLM's call types does, for spans and spend-log rows alike.
// The names are those of CallTypes in litellm/types/utils.py, and of the functions that its logging wraps.
package calltype

import "strings"

// Work is what a call has a model do.
type Work string

const (
	// Generates runs a model.
	Generates Work = ""
	// Reads fetches a stored result, and repeats its usage.
	Reads Work = "reads"
	// None manages what is stored, or runs a tool or a guardrail.
	None Work = "none"
	// Unknown is a type that this table lacks. It is billed as work, and flagged.
	Unknown Work = "unknown"
)

// names leave out the "a" of a type's asynchronous form.
var names = map[Work]string{
	Generates: `completion text_completion embedding responses responses_websocket compact_responses anthropic_messages
		generate_content generate_content_stream transcription speech moderation rerank ocr search realtime
		image_generation image_edit image_variation create_video video_generation video_remix video_edit video_extension video_create_character
		run_thread run_thread_stream vector_store_search send_message create_interaction
		pass_through_endpoint llm_passthrough_route
		chat embeddings`, // the last two are the GenAI conventions' names
	Reads: `get_responses retrieve_batch get_interaction`,
	None: `delete_responses cancel_responses list_input_items create_batch cancel_batch list_batches
		create_file file_retrieve file_delete file_list file_content
		create_fine_tuning_job cancel_fine_tuning_job list_fine_tuning_jobs retrieve_fine_tuning_job
		get_assistants create_assistants delete_assistant create_thread get_thread add_message get_messages
		video_retrieve video_status video_content video_list video_retrieve_job video_delete video_get_character
		vector_store_create vector_store_file_create vector_store_file_list vector_store_file_retrieve
		vector_store_file_content vector_store_file_update vector_store_file_delete
		create_container list_containers retrieve_container delete_container list_container_files upload_container_file
		create_skill list_skills get_skill delete_skill delete_interaction cancel_interaction
		call_mcp_tool list_mcp_tools apply_guardrail`,
}

var table = func() map[string]Work {
	table := map[string]Work{"": Generates}
	for work, list := range names {
		for name := range strings.FieldsSeq(list) {
			for _, prefix := range []string{"", "a", "a_", "_a"} {
				table[prefix+name] = work
			}
		}
	}
	return table
}()

// Of returns the work of a call type.
func Of(callType string) Work {
	if work, known := table[callType]; known {
		return work
	}
	return Unknown
}

// IsMessages reports whether a call came through /v1/messages. The proxy logs one that it translated as a synchronous completion.
func IsMessages(callType string) bool {
	return callType == "anthropic_messages" || callType == "completion"
}

// CutCacheHit takes off the suffix with which LiteLLM tells a cache hit's id from the first answer's.
func CutCacheHit(id string) (original string, isHit bool) {
	original, at, isHit := strings.Cut(id, "_cache_hit")
	if !isHit || strings.Trim(at, "0123456789.") != "" {
		return id, false
	}
	return original, true
}

// IsAutomaticTag reports whether LiteLLM added the tag by itself, for the client's program and its version.
func IsAutomaticTag(tag string) bool { return strings.HasPrefix(tag, "User-Agent: ") }

// Disconnected is LiteLLM's error class for a call whose client left. A spend-log row can have it and be a success.
const Disconnected = "ClientDisconnected"

// IsDisconnect reports whether an error type says that the client left.
func IsDisconnect(errorType string) bool {
	return strings.Contains(errorType, "ClientDisconnect") || strings.HasSuffix(errorType, "CancelledError")
}

// IsTimeout reports whether an error type says that the gateway gave up waiting.
func IsTimeout(errorType string) bool { return strings.Contains(errorType, "Timeout") }
