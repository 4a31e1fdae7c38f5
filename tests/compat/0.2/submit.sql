SELECT fairfeed.submit(payload => 'p', batch => 'b', handler => 'h', unique_key => 'u', debounce => '1 minute',
                       sequence => 's', backoff => '1 second', max_backoff => '1 hour', jitter => 0.5,
                       grace => '5 seconds', preemptible => true, after_any => ARRAY[1]::bigint[])
       < fairfeed.submit(command => 'true', after_batch => ARRAY['b'], requeue_on => 85, env => '{"A": "b"}',
                         output => '/dev/null')
   AND fairfeed.submit(payload => 'q', batch => 'c', after_any_batch => ARRAY['b'], max_running => 2) > 0;
