SELECT fairfeed.submit(payload => 'p', user_name => 'ann', key => 'k', batch => 'b', priority => 1, retries => 1,
                       timeout => '1 minute', at => now(), after => ARRAY[1]::bigint[], labels => '{"a": "b"}',
                       need => '{"cpus": 1}', notify => false)
       < fairfeed.submit(command => 'true', folder => '/')
   AND fairfeed.submit(args => ARRAY['echo', 'a']) > 0;
